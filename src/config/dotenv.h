/* Files of `[export ]NAME=value` lines. Nothing in a value is expanded or run. */
#pragma once

#include <glib.h>

#define DOTENV_MAX_BYTES (4 << 20)

typedef struct {
    char *name;
    char *value;         /* NULL if it cannot be read */
    const char *problem; /* and then why not */
    int line;
} DotenvEntry;

/* Arrays of DotenvEntry, in the file's order. A line that begins with no name is passed over. */
GArray *dotenv_parse(const char *text);
GArray *dotenv_load(const char *path, GError **error);
