/* A set of files to be written into a checkout together. */
#pragma once

#include <glib.h>

typedef struct {
    char *name; /* relative to the checkout */
    char *path; /* absolute, with links resolved */
    char *text;
    char *staged; /* a temporary file with the text, while there is one */
} Target;

/* @given, relative to @root; NULL if it names nothing in the working tree. */
char *target_name(const char *root, const char *given);

/* An array of Target. */
GPtrArray *targets_new(void);
/* Refuses a path that leaves the checkout, also through a link, or that another text has taken. */
gboolean targets_add(GPtrArray *targets, const char *root, const char *given, const char *text,
                     GError **error);
/* Fails, naming them, if any exist. */
gboolean targets_check_new(const GPtrArray *targets, GError **error);
/* Replaces no file before all the texts are on the disk. */
gboolean targets_write(GPtrArray *targets, GError **error);
