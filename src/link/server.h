/* The link: one process per lease, which holds the connection and watches the checkouts. */
#pragma once

#include <glib.h>

/* `crabbox LINK_COMMAND ARGS` is how a client starts one. */
#define LINK_COMMAND "__link"

/* Serves until the box is stopped or the link has been idle; returns the exit code. */
int link_server_main(char **args);
