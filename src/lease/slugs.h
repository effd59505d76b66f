#pragma once

#include <glib.h>

/* The slugs of the leases that are not released, sorted. */
GPtrArray *lease_slugs(GError **error);
