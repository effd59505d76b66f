/* Reading the small files that people write. */
#pragma once

#include <glib.h>

/* All of @path, which may be a pipe. Failing, or finding more than @limit bytes, is ERROR_USAGE. */
GString *input_read(const char *path, gsize limit, GError **error);
