/* Makes the connection: starts the endpoint's program, and through `sh` on the box, uploads the
 * guest if it is not there and starts it. */
#pragma once

#include "link/link.h"

/* @request holds an Endpoint. Gives up when @client closes. */
Connection *dial(const Fields *request, const char *const *environment, Channel *client,
                 GError **error);

/* Waits until the programs of ended connections are gone. */
void dial_await_hangups(void);
