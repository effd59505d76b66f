/* The file of --lease-output. */
#pragma once

#include "lease/lease.h"

/* Does nothing without a @path. @run_id may be NULL. */
gboolean lease_output_write(const char *path, const Lease *lease, const char *run_id,
                            GError **error);
