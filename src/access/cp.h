/* `crabbox cp`: the laptop's end of a copy. */
#pragma once

#include "lease/lease.h"

typedef struct {
    const char *here, *there; /* @there is without its prefix */
    gboolean upload;
    gboolean in_workspace;
    gboolean follow_links;
} CpOrder;

/* Exactly one of the two must start with SANDBOX: or WORKSPACE:. @order points into them. */
gboolean cp_parse(const char *source, const char *destination, CpOrder *order, GError **error);

gboolean cp_run(const Config *config, Lease *lease, const CpOrder *order, GError **error);
