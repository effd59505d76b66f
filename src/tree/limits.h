/* The size limits of a sync. They apply to what it would send. */
#pragma once

#include "tree/tree.h"

typedef struct {
    char *path;
    guint64 files, bytes;
} Tally;

/* Of the entries that exist. */
Tally tally_entries(const GPtrArray *entries);
/* An array of Tally, for the directories two levels down, the largest first. */
GArray *tally_directories(const GPtrArray *entries, gboolean by_count);

/* @limits has `warn_files`, `warn_bytes`, `fail_files` and `fail_bytes`; 0 is no limit. */
gboolean limits_check(const Fields *limits, const GPtrArray *entries, char **warning,
                      GError **error);
