#include "cli/lease_options.h"
#include "cli/run_options.h"
#include "run/watch.h"

typedef struct {
    RunArgs common;
    WatchOptions watch;
} WatchArgs;

static const Option watch_options[] = {
    { "debounce", OPTION_DURATION, offsetof(WatchArgs, watch.debounce_ms),
      "Start a run once the files have been quiet for this long", .fallback = "30ms" },
    { "idle-exit", OPTION_DURATION, offsetof(WatchArgs, watch.idle_exit_ms),
      "Exit after this long with no change (default: the idle timeout); 0 for never" },
    { "restart", OPTION_BOOL, offsetof(WatchArgs, watch.restart),
      "Let a change cancel the run in progress" },
    { 0 },
};

static int
watch_command(Invocation *call, GError **error)
{
    WatchArgs *args = call->args;

    if (!invocation_has(call, "idle-exit"))
        args->watch.idle_exit_ms = -1;
    return watch_main(call->config, run_args_finish(&args->common, call), &args->watch, error);
}

const Command command_watch = {
    .name = "watch",
    .usage = "[--] COMMAND...",
    .summary = "Run a command on a box now, and again after each change",
    .description =
        "Runs never overlap, and a failing command does not end the watch. Without --id, "
        "--warm or --keep, the box is made for the watch and stopped after it.",
    .example = "crabbox watch --warm -- make test\ncrabbox watch --id api --sync-only",
    .needs = NEEDS_WORKTREE,
    .remote = REMOTE_AFTER_WORDS,
    .options = { { watch_options },
                 RUN_OPTION_TABLES("stop-after keep-on-failure",
                                   "label no-sync detach rev staged fresh-pr apply-local-patch "
                                   "script script-stdin lease-output capture-stdout "
                                   "capture-stderr download") },
    .flag_groups = RUN_FLAG_GROUPS,
    .args_size = sizeof(WatchArgs),
    .run = watch_command,
    .failed = run_args_failed,
};
