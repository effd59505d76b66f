/* The laptop's side of a sync. */
#pragma once

#include "link/link.h"

/* Talks to the guest over @box, whose request has been sent, until the workspace is exact; then
 * tells
 * @client so. */
gboolean sync_send(const Fields *request, const Client *client, Channel *to_client, Channel *box,
                   GError **error);
