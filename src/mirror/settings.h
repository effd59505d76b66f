/* The little of a repository's config that git on the box needs to answer as it does here. */
#pragma once

#include "mirror/checkout.h"

typedef struct {
    StampSet *inputs;
    GHashTable *values; /* all of the laptop's config; never sent */
    char *branch;       /* HEAD's ref; NULL when detached */
    char *upstream;     /* that branch's remote-tracking ref, or NULL */
    /* The texts of files for the box */
    char *config;
    char *exclude;
    char *attributes;
    const char *lfs_clean;
} GitSettings;

/* Replaces what @settings held, and fills in @checkout's part from the config. */
gboolean settings_read(GitSettings *settings, Checkout *checkout, GError **error);
void settings_clear(GitSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GitSettings, settings_clear)

/* @url without password, token, query or fragment; NULL if it is of no form that we know. */
char *settings_public_url(const char *url);
