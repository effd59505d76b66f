/* The ignored files of sync.extra belong to no commit, so a snapshot takes them from the checkout.
 */
#pragma once

#include <glib.h>

/* Makes the untracked files of @snapshot those of @checkout that git ignores and @globs match. */
gboolean extras_copy(const char *checkout, const char *snapshot, const char *const *globs,
                     GError **error);
