/* Runs that another command started. Both calls return the exit code, or set the error. */
#pragma once

#include "config/config.h"

/* Replays the output, follows it to its end, and returns the run's own code. */
int recall_attach(const Config *config, const char *run_id, GError **error);

/* Returns once the run has ended. */
int recall_cancel(const Config *config, const char *run_id, GError **error);
