#include "run/run.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/note.h"
#include "base/text.h"
#include "lease/history.h"
#include "run/follow.h"
#include "run/pull.h"

enum {
    SYNC_TRIES = 3,
};

typedef struct {
    const RunPlan *plan;
    Lease *lease;
    RunRecord *record;
    Fields *request;
    Follow follow;
    int *snapshot_lock;
} Run;

static Fields *
try_sync(Lease *lease, const Fields *request, const RunHooks *hooks, GError **error)
{
    g_autoptr(Channel) channel = link_client_open(lease_link(lease), request, error);
    g_autoptr(Fields) synced = channel ? channel_expect(channel, MESSAGE_SYNCED, error) : NULL;

    note_progress_end();
    if (synced && hooks->synced)
        hooks->synced(hooks->data, synced);
    return synced ? channel_expect(channel, MESSAGE_REPLY, error) : NULL;
}

static gboolean
sync_only(const RunPlan *plan, Lease *lease, GError **error)
{
    g_autoptr(Fields) request = run_plan_request(plan, lease, NULL);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Fields) reply = try_sync(lease, request, &plan->options->hooks, &failure);

    for (int tries = 1; tries < SYNC_TRIES && error_is(failure, ERROR_LOST); tries++) {
        g_clear_error(&failure);
        reply = try_sync(lease, request, &plan->options->hooks, &failure);
    }
    if (!reply) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    g_autofree char *workdir = text_printable(fields_get(reply, "workdir") ?: "");
    printf("synced %s\n", workdir);
    return TRUE;
}

static void
note_synced(Follow *follow)
{
    RunRecord *record = ((Run *)follow->data)->record;
    const RunHooks *hooks = &((Run *)follow->data)->plan->options->hooks;

    record->sync_ms = history_now() - record->started_at;
    if (hooks->synced)
        hooks->synced(hooks->data, follow->sync);
}

static void
release_snapshot(Follow *follow)
{
    fd_close(((Run *)follow->data)->snapshot_lock);
}

static gboolean
execute(Run *run, GError **error)
{
    const RunOptions *options = run->plan->options;

    run->request = run_plan_request(run->plan, run->lease, run->record->id);
    run->follow = (Follow){
        .link = lease_link(run->lease),
        .run_id = run->record->id,
        .start = run->request,
        .detach = options->detach,
        .input = options->input || (options->terminal && !options->detach && isatty(STDIN_FILENO)),
        .terminal = options->terminal,
        .streams = { STDOUT_FILENO, STDERR_FILENO },
        .log = run_log_new(run->record->id, (const char *const *)run->plan->variables),
        .synced = note_synced,
        .started = release_snapshot,
        .data = run,
        .outdated = options->hooks.outdated,
        .outdated_data = options->hooks.data,
    };
    gboolean followed = follow_run(&run->follow, error);
    run->record->log = run_log_close(run->follow.log);
    if (run->follow.workdir)
        run->record->command_at = run->record->started_at + run->record->sync_ms;
    if (run->follow.result)
        run->record->command_ms = fields_number(run->follow.result, "command_ms");
    return followed;
}

static gboolean
was_cancelled(const Run *run)
{
    return g_strcmp0(fields_get(run->follow.result, "cause"), "cancel") == 0;
}

/* What follows the command, while the workspace is still as it left it. */
static int
collect(Run *run, int status, GError **error)
{
    PullOptions pull = { .after_run = TRUE, .report = stderr };

    if (!run->plan->options->pull || was_cancelled(run))
        return status;

    g_autoptr(GError) failure = NULL;
    int pulled = pull_changes(run->plan->config, run->lease, &pull, &failure);
    if (failure && status != 0)
        note("%s", failure->message);
    else if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return status ?: pulled;
}

static int
conclude(Run *run, Outcome *outcome, GError **error)
{
    if (run->plan->options->detach) {
        *outcome = OUTCOME_LEFT_RUNNING;
        printf("%s\n", run->record->id);
        return 0;
    }
    int status = collect(run, follow_conclude(run->follow.result), error);
    if (!was_cancelled(run))
        *outcome = status == 0 && !*error ? OUTCOME_SUCCESS : OUTCOME_COMMAND_FAILED;
    return status;
}

/* The command's result matters more than its record, so a failure here is only told. */
static void
record_end(const Run *run, Outcome outcome, int status, const GError *failure)
{
    const char *why = failure              ? failure->message
                      : run->follow.result ? fields_get(run->follow.result, "why")
                                           : NULL;
    g_autoptr(GError) error = NULL;

    if (outcome == OUTCOME_LEFT_RUNNING
            ? !history_detach(run->record, &error)
            : !history_end(run->record, failure ? error_exit_code(failure) : status, why, &error))
        note("warning: %s", error->message);
}

int
run_on(const RunPlan *plan, Lease *lease, Outcome *outcome, GError **error)
{
    autofd int snapshot_lock = -1;
    Run run = { .plan = plan, .lease = lease, .snapshot_lock = &snapshot_lock };
    g_autoptr(GError) failure = NULL;
    int status = 0;

    *outcome = OUTCOME_OTHER_FAILURE;
    if (!run_plan_check_trust(plan, lease->provider->name, error))
        return 0;
    const RunHooks *hooks = &plan->options->hooks;
    if (hooks->prepare && !hooks->prepare(hooks->data, lease, outcome, error))
        return 0;
    *outcome = OUTCOME_OTHER_FAILURE;
    if (plan->snapshot && !snapshot_hold(plan->snapshot, &snapshot_lock, error))
        return 0;
    if (plan->options->sync_only) {
        if (sync_only(plan, lease, error))
            *outcome = OUTCOME_SUCCESS;
        return 0;
    }
    run.record = history_begin(lease, config_root(plan->config), (const char *const *)plan->shown,
                               plan->options->label, (const char *const *)plan->variables, error);
    if (!run.record)
        return 0;
    note_debug("run %s on %s", run.record->id, lease->box.slug);
    if (execute(&run, &failure))
        status = conclude(&run, outcome, &failure);
    if (run.follow.left_running)
        *outcome = OUTCOME_LEFT_RUNNING;
    record_end(&run, *outcome, status, failure);
    follow_clear(&run.follow);
    g_byte_array_unref(run.request);
    run_record_free(run.record);
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return status;
}

int
run_main(const Config *config, const RunOptions *options, GError **error)
{
    g_autoptr(RunPlan) plan = run_plan_new(config, options, error);
    g_autoptr(Lease) lease = plan ? lease_obtain(config, &options->lease, error) : NULL;
    g_autoptr(GError) unreleased = NULL;
    Outcome outcome;

    if (!lease)
        return 0;
    lease_hint_warm_box(lease);

    int status = run_on(plan, lease, &outcome, error);
    if (lease_finish(lease, outcome, &unreleased))
        return status;
    if (status == 0 && !*error)
        g_propagate_error(error, g_steal_pointer(&unreleased));
    else
        note("%s", unreleased->message);
    return status;
}
