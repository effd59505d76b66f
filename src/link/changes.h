/* The link's side of `watch`. */
#pragma once

#include "link/link.h"

/* Replies once the checkout differs from the digest `tree` and has been quiet for `quiet_ms`, with
 * the count of `changes`. Changes to the files whose inodes are listed as `own` do not count. */
gboolean serve_changes(Channel *channel, const Fields *request, Client *client, GError **error);
