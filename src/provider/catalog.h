/* `providers`: the table of providers on stdout. */
#pragma once

#include <glib.h>

/* NULL lets any through. */
typedef struct {
    const char *kind;
    const char *target;
    const char *feature;
} CatalogFilter;

void catalog_print(const CatalogFilter *filter, gboolean json);
