/* The record of runs. Their output is in log.h. Times are in ms; dates count from 1970. */
#pragma once

#include "lease/lease.h"
#include "lease/log.h"

typedef enum {
    RUN_RUNNING,
    RUN_SUCCEEDED,
    RUN_FAILED,
} RunState;

enum {
    RUN_NO_EXIT_CODE = -1,
};

typedef struct {
    char *id;
    char *lease_id;
    char *slug;
    char *provider;
    char *root;
    GStrv command;
    char *label;
    RunState state;
    gint64 started_at;
    gint64 ended_at;
    int exit_code;
    char *failure; /* why there is no exit code, or why the command did not run */
    gboolean detached;

    /* The caller sets these as it learns them; history_detach() and history_end() store them. */
    gint64 sync_ms;
    gint64 command_at; /* 0: it never started; history_now() tells the time */
    gint64 command_ms;
    LogTotals log; /* from run_log_close() */
    char *results; /* a JSON summary, or NULL; freed with the record */

    gboolean present; /* private */
} RunRecord;

gint64 history_now(void);

/* Records a new run, which counts as running for as long as this process lives. @root and @label
 * may be NULL. The values of @forwarded (NAME=value; may be NULL) are masked in @command. */
RunRecord *history_begin(const Lease *lease, const char *root, const char *const *command,
                         const char *label, const char *const *forwarded, GError **error);

/* The run goes on without this process: after --detach, or when the box is out of reach. It counts
 * as running until history_end() or until its box is stopped. */
gboolean history_detach(RunRecord *run, GError **error);

/* Also for a record from history_find(). @failure may be NULL, and @exit_code RUN_NO_EXIT_CODE. */
gboolean history_end(RunRecord *run, int exit_code, const char *failure, GError **error);

/* An unknown id is ERROR_NOT_FOUND. */
RunRecord *history_find(const char *id, GError **error);

typedef struct {
    const char *lease; /* an id or a slug; NULL: any */
    const char *state; /* as from run_state_name(); NULL: any */
    gint64 limit;
} HistoryFilter;

/* Of RunRecord, newest first. */
GPtrArray *history_list(const HistoryFilter *filter, GError **error);

/* Whether the box has a detached run whose end nobody has seen. */
gboolean history_has_detached(const char *lease_id);
/* Ends the box's detached runs, as failed. */
gboolean history_box_stopped(const char *lease_id, GError **error);

/* Drops the oldest runs and logs past the limits. history_end() does so now and then. */
gboolean history_prune(GError **error);

const char *run_state_name(RunState state);
void run_record_free(RunRecord *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunRecord, run_record_free)
