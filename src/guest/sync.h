/* The box's side of a sync. */
#pragma once

#include "guest/guest.h"

/* Talks to the link until the call's workspace is exact. Unless @holder is NULL, then takes the
 * call's hold, before any other sync can start. */
gboolean sync_receive(Call *call, const char *holder, GError **error);
