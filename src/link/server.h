/* The link: one process per lease, which holds the connection and watches the checkouts. */
#pragma once

#include <glib.h>

/* `crabbox LINK_COMMAND ARGS` is how a client starts one. */
#define LINK_COMMAND "__link"

/* Serves until the box is stopped or the link has been idle; returns the exit code. Calls
 * @between_clients at the start and after each has left, when nobody waits for it. */
int link_server_main(const char *const *args, void (*between_clients)(void));
