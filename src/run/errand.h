/* A short command of our own on a box: no sync, no forwarded variables and no record. */
#pragma once

#include "lease/lease.h"

/* Returns the printable form of its stdout, whether or not it @passed. Its stderr is ours. */
char *errand_run(const Config *config, Lease *lease, const char *const *words, gboolean *passed,
                 GError **error);
