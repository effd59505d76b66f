/* Runs that another command started. The calls that give an int return the exit code, or set the
 * error. */
#pragma once

#include "config/config.h"

/* Replays the output, follows it to its end, and returns the run's own code. */
int recall_attach(const Config *config, const char *run_id, GError **error);

/* Returns once the run has ended. */
int recall_cancel(const Config *config, const char *run_id, GError **error);

/* `crabbox RECORDER_COMMAND RUN` follows a detached run in the background, so that the history gets
 * its log and its end. It reads the values to mask, NAME=value, from stdin. */
#define RECORDER_COMMAND "__record"
void recall_start_recorder(const char *run_id, const char *const *forwarded);
int recall_record(const Config *config, const char *run_id, GError **error);
