/* `init --detect`: how the projects in a checkout are installed and tested. */
#pragma once

#include <glib.h>

typedef struct {
    char *run;         /* shell source, for the checkout's root */
    GPtrArray *inputs; /* globs */
} Install;

typedef struct {
    GString *command;    /* shell source, a project a line; empty if there is none */
    GPtrArray *installs; /* Install */
    GPtrArray *tools;
    GPtrArray *excludes; /* none drops a tracked file */
} Detection;

Detection *detect(const char *root, GError **error);
void detection_free(Detection *detection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Detection, detection_free)
