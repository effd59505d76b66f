#include "run/recall.h"

#include <unistd.h>

#include "base/error.h"
#include "base/note.h"
#include "base/platform.h"
#include "base/process.h"
#include "lease/history.h"
#include "remote/follow.h"

enum {
    /* The box forgets a run a moment before its client has recorded the end, and the other way
     * round at the start. */
    SETTLE_TRIES = 100,
    SETTLE_PAUSE_MS = 50,
    RECORDER_TRIES = 200,
    RECORDER_PAUSE_MS = 10,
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

static void
record_result(RunRecord *record, const Fields *result)
{
    record->command_ms = fields_number(result, "command_ms");
    history_end(record, (int)fields_number(result, "status"), fields_get(result, "why"), NULL);
}

/* For a run that has lost its client or recorder. Its output stays on the box: only they knew the
 * forwarded values, which a log must not hold. */
static void
record_if_nobody_does(const char *run_id, const Fields *result)
{
    for (int tries = 1;; tries++) {
        g_autoptr(RunRecord) record = history_find(run_id, NULL);

        if (!record || (record->state == RUN_RUNNING ? !record->detached
                                                     : record->exit_code != RUN_NO_EXIT_CODE))
            return;
        if (record->state != RUN_RUNNING || tries == RECORDER_TRIES) {
            record->log.truncated = TRUE;
            record_result(record, result);
            return;
        }
        g_usleep(RECORDER_PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    }
}

static gboolean
may_be_running(const RunRecord *record)
{
    return record->state == RUN_RUNNING || record->exit_code == RUN_NO_EXIT_CODE;
}

static int
attach_once(const Config *config, RunRecord *record, GError **error)
{
    gboolean box_knows_more = may_be_running(record) || record->log.truncated;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lease) lease = box_knows_more ? lease_use(config, record->lease_id, &failure) : NULL;
    g_auto(Follow) follow = {
        .link = lease ? lease_link(lease) : NULL,
        .run_id = record->id,
        .streams = { STDOUT_FILENO, STDERR_FILENO },
    };

    if (lease && follow_run(&follow, &failure)) {
        record_if_nobody_does(record->id, follow.result);
        return follow_conclude(follow.result);
    }
    if (record->state != RUN_RUNNING && !follow.workdir)
        return replay(record, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return 0;
}

static int
cancel_once(const Config *config, RunRecord *record, GError **error)
{
    g_autoptr(Fields) request = fields_request("cancel");
    g_autoptr(GError) failure = NULL;
    g_autoptr(Lease) lease =
        may_be_running(record) ? lease_use(config, record->lease_id, &failure) : NULL;

    fields_add(request, "run", record->id);
    g_autoptr(Fields) reply = lease ? link_client_call(lease_link(lease), request, &failure) : NULL;
    if (reply)
        record_if_nobody_does(record->id, reply);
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

void
recall_start_recorder(const char *run_id, const char *const *forwarded)
{
    g_autoptr(Fields) values = fields_new();
    int ends[2];

    if (link_is_private() || !fd_pipe(ends))
        return;

    Spawn spawn = {
        .argv = ARGV(platform_self(), RECORDER_COMMAND, run_id),
        .redirects = &(Redirect){ ends[0], STDIN_FILENO },
        .redirect_count = 1,
        .own_session = TRUE,
    };
    process_start(&spawn, NULL);
    fd_close(&ends[0]);
    fields_add_list(values, "env", forwarded);
    fd_write_all(ends[1], values->data, values->len);
    fd_close(&ends[1]);
}

int
recall_record(const Config *config, const char *run_id, GError **error)
{
    g_autoptr(GString) input = g_string_new("");

    while (fd_read_some(STDIN_FILENO, input) > 0)
        continue;

    g_auto(GStrv) forwarded = fields_list(&(Fields){ (guint8 *)input->str, input->len }, "env");
    g_autoptr(RunRecord) record = history_find(run_id, error);
    g_autoptr(Lease) lease = record ? lease_use(config, record->lease_id, error) : NULL;
    if (!lease)
        return 0;

    g_auto(Follow) follow = {
        .link = lease_link(lease),
        .run_id = run_id,
        .streams = { -1, -1 },
        .log = run_log_new(run_id, (const char *const *)forwarded),
    };
    gboolean ended = follow_run(&follow, error);
    record->log = run_log_close(follow.log);
    if (ended)
        record_result(record, follow.result);
    return 0;
}
