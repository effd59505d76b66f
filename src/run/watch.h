/* `watch`: a run at once, and another whenever a path that would sync has changed. */
#pragma once

#include "run/plan.h"

typedef struct {
    gint64 debounce_ms;
    gint64 idle_exit_ms; /* 0: never; negative: the box's idle timeout */
    gboolean restart;
} WatchOptions;

/* Returns the exit code, or sets the error. */
int watch_main(const Config *config, const RunOptions *run, const WatchOptions *options,
               GError **error);
