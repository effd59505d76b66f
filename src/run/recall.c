#include "run/recall.h"

#include <unistd.h>

#include "base/error.h"
#include "base/note.h"
#include "lease/history.h"
#include "run/follow.h"

enum {
    /* The box forgets a run a moment before its client has recorded the end, and the other way
     * round at the start. */
    SETTLE_TRIES = 100,
    SETTLE_PAUSE_MS = 50,
};

static void
replay_chunk(const LogChunk *chunk, G_GNUC_UNUSED gpointer data)
{
    fd_write_all(chunk->stream == LOG_STDOUT ? STDOUT_FILENO : STDERR_FILENO, chunk->data,
                 chunk->size);
}

static int
replay(const RunRecord *record, GError **error)
{
    if (!run_log_replay(record->id, replay_chunk, NULL, error))
        return 0;
    if (record->failure)
        note("%s", record->failure);
    return record->exit_code == RUN_NO_EXIT_CODE ? ERROR_FAILED : record->exit_code;
}

/* Nobody else records the end of a run whose client has left. */
static int
follow_record(RunRecord *record, Lease *lease, gboolean show, GError **error)
{
    gboolean keeps_record = record->detached || record->state != RUN_RUNNING;
    g_auto(Follow) follow = {
        .link = lease_link(lease),
        .run_id = record->id,
        .streams = { show ? STDOUT_FILENO : -1, show ? STDERR_FILENO : -1 },
        .log = keeps_record ? run_log_new(record->id, NULL) : NULL,
    };
    gboolean ended = follow_run(&follow, error);

    if (follow.log)
        record->log = run_log_close(follow.log);
    if (!ended)
        return 0;

    int status =
        show ? follow_conclude(follow.result) : (int)fields_number(follow.result, "status");
    record->command_ms = fields_number(follow.result, "command_ms");
    if (keeps_record)
        history_end(record, status, fields_get(follow.result, "why"), NULL);
    return status;
}

static gboolean
box_may_know_more(const RunRecord *record)
{
    return record->state == RUN_RUNNING || record->exit_code == RUN_NO_EXIT_CODE ||
           (record->detached && record->log.truncated);
}

static int
attach_once(const Config *config, RunRecord *record, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lease) lease =
        box_may_know_more(record) ? lease_use(config, record->lease_id, &failure) : NULL;
    int status = lease ? follow_record(record, lease, TRUE, &failure) : 0;

    if (lease && !failure)
        return status;
    if (record->state != RUN_RUNNING && (!failure || error_is(failure, ERROR_NOT_FOUND)))
        return replay(record, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return 0;
}

static int
cancel_once(const Config *config, RunRecord *record, GError **error)
{
    g_autoptr(Fields) request = fields_request("cancel");
    g_autoptr(GError) failure = NULL;
    gboolean may_run = record->state == RUN_RUNNING || record->exit_code == RUN_NO_EXIT_CODE;
    g_autoptr(Lease) lease = may_run ? lease_use(config, record->lease_id, &failure) : NULL;

    fields_add(request, "run", record->id);
    g_autoptr(Fields) reply = lease ? link_client_call(lease_link(lease), request, &failure) : NULL;
    if (reply && record->detached)
        follow_record(record, lease, FALSE, NULL);
    if (reply && g_strcmp0(fields_get(reply, "cause"), "cancel") == 0)
        note("cancelled %s", record->id);
    else if (!failure || (record->state != RUN_RUNNING && error_is(failure, ERROR_NOT_FOUND)))
        note("%s had already ended", record->id);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return 0;
}

static int
settle(int (*act)(const Config *, RunRecord *, GError **), const Config *config, const char *run_id,
       GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(RunRecord) record = history_find(run_id, error);
        g_autoptr(GError) failure = NULL;
        int status = record ? act(config, record, &failure) : 0;

        if (!failure)
            return status;
        if (!error_is(failure, ERROR_NOT_FOUND) || record->detached || tries == SETTLE_TRIES) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return 0;
        }
        g_usleep(SETTLE_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    }
}

int
recall_attach(const Config *config, const char *run_id, GError **error)
{
    return settle(attach_once, config, run_id, error);
}

int
recall_cancel(const Config *config, const char *run_id, GError **error)
{
    return settle(cancel_once, config, run_id, error);
}
