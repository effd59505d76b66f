/* `init`: gives a checkout its config, its workflow and its agents' skill file. */
#pragma once

#include <glib.h>

/* Paths start at the checkout's root. */
typedef struct {
    const char *config;
    const char *workflow;
    const char *const *skills; /* empty: the usual one */
    const char *provider;      /* may be NULL */
    gboolean detect;
    gboolean force;
    gboolean dry_run;
} InitOptions;

#define INIT_SKILL ".agents/skills/crabbox/SKILL.md"

/* Writes all of the files or, after an error, none. Reports on stdout. */
gboolean init_checkout(const char *root, const InitOptions *options, GError **error);
