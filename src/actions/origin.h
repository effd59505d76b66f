/* What GitHub would call the checkout. Every result is the caller's to free. */
#pragma once

#include "config/config.h"

/* "owner/name" from a URL of any of git's forms, or from itself; NULL if it is neither. */
char *origin_parse(const char *url);
/* That of the remote `origin`, or NULL. */
char *origin_repository(const Config *config);

/* `actions.ref`; else origin/HEAD's branch, the current one, or main. */
char *origin_ref(const Config *config);
/* HEAD; NULL before the first commit. */
char *origin_commit(const Config *config);
