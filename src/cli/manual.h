/* Man pages, from the tables. */
#pragma once

#include <glib.h>

/* Writes crabbox.1, and a page for each command, into @directory, which it makes. */
gboolean manual_write_commands(const char *directory, GError **error);

/* crabbox.yaml(5). */
char *manual_keys(void);
