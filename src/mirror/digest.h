/* Short names for states, so that two ends can compare them. Results are the caller's to free. */
#pragma once

#include "tree/hash.h"

char *digest_text(Hash hash);
/* Of a list of texts, any of which may be NULL. */
char *digest_texts(const char *const *texts, gsize count);
#define DIGEST(...)                                                                                \
    digest_texts((const char *const[]){ __VA_ARGS__ },                                             \
                 G_N_ELEMENTS(((const char *const[]){ __VA_ARGS__ })))
