/* Sees one process of a run through to its end: its output goes to the run's spool, and the run's
 * input and signals go to it. */
#pragma once

#include "guest/launch.h"
#include "guest/runs.h"

/* Lasts for all of a run's processes. */
typedef struct {
    Run *run;
    gboolean is_setup; /* takes no input, and all its output goes to stderr */

    gint64 timeout_at, kill_at; /* monotonic; 0 for none */
    int cancelled_by;           /* the first signal */
    gboolean timed_out;
} Pump;

/* Reaps @process, and returns its status as process_wait() does. */
int pump_process(Pump *pump, Launched *process);

void pump_append(const Pump *pump, int stream, const void *bytes, gsize size);

/* Returns the signal that the command's group must get now, or 0. */
int pump_due_signal(Pump *pump);
