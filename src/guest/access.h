/* The box's end of `cp` and `tunnel`. */
#pragma once

#include "guest/guest.h"

/* Paths start at the call's workspace if it has one, and else at the login directory. */
gboolean serve_copy(Call *call, GError **error);
gboolean serve_tunnel(Call *call, GError **error);
/* Replies, and then lasts as long as its channel or the box. */
gboolean serve_stay(Call *call, GError **error);
