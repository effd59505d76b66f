/* Past runs on stdout: `history`, `logs` and `events`. */
#pragma once

#include "lease/history.h"

json_t *run_to_json(const RunRecord *run);

void history_print(GPtrArray *runs, gboolean json);

/* Both streams in the order they came. A @tail of 0 lines means all. These two say on stderr if
 * there is more output than the log holds, and where. */
gboolean history_print_log(const RunRecord *run, gint64 tail, gboolean json, GError **error);

typedef struct {
    gint64 after;
    gint64 limit;
    const char *type;  /* NULL: any */
    const char *phase; /* NULL: any */
} EventFilter;

/* Events are not stored: they follow from the run's times and its log. */
gboolean history_print_events(const RunRecord *run, const EventFilter *filter, gboolean json,
                              GError **error);
