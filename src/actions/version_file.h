/* The files in which projects say what version of a tool they want. */
#pragma once

#include <glib.h>

/* The range for @tool (node, pnpm, go, python or uv) in @text, the content of @path; or NULL. */
char *version_file_read(const char *tool, const char *path, const char *text);
