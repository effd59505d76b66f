/* Whom and where ssh logs in, out of the several keys that can say so. */
#pragma once

#include "config/config.h"

/* Each is NULL where it is left to ssh's own config. */
typedef struct {
    const char *user, *host, *port;
} Login;

Login config_login(const Config *config);
