/* Versions of tools, and the ranges by which workflows ask for them. */
#pragma once

#include <glib.h>

/* The first release number in @text, as in "v20.1.0" or "go version go1.22 linux/amd64". NULL if
 * there is none, or if it is that of a pre-release. */
char *version_find(const char *text);
int version_compare(const char *one, const char *other);

/* npm's ranges ("20", "3.x", "^1.2", "~1.2.3", ">=18 <21", "18 - 20", "18 || 20") and Python's
 * (">=3.9,<3.13", "~=3.11", "==3.12.*", "!=3.10"). The empty range takes any version. */
gboolean version_is_range(const char *range);
gboolean version_matches(const char *version, const char *range);
/* Whether @range is just three numbers. */
gboolean version_is_exact(const char *range);
