#include "lease/slugs.h"

#include "lease/db.h"

static gpointer
read_slug(Query *row)
{
    return db_text(row, 0);
}

GPtrArray *
lease_slugs(GError **error)
{
    return db_rows("SELECT slug FROM leases WHERE state != 'released' ORDER BY slug", NULL,
                   read_slug, g_free, error);
}
