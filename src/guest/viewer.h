/* The services that connect a client to a run. */
#pragma once

#include "guest/guest.h"

/* Starts the run, unless one of that id has been started, and follows it as its owner. */
gboolean serve_run(Call *call, GError **error);
/* Follows a run from `offset`; with `owns`, as the client that started it. */
gboolean serve_attach(Call *call, GError **error);
gboolean serve_cancel(Call *call, GError **error);

/* Ends the `abandoned` runs of a hello: their clients went while the box was out of reach. */
void cancel_abandoned(const Fields *hello);
