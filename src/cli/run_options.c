#include "cli/run_options.h"

#include "base/note.h"
#include "run/verdict.h"

#define AT(field) offsetof(RunArgs, field)

const Option run_options[] = {
    { "shell", OPTION_TRISTATE, AT(shell),
      "Join the words as shell source; with =false, never use a shell" },
    { "script", OPTION_STRING, AT(run.script), "Run this local script; the words are its arguments",
      .value = "FILE" },
    { "script-stdin", OPTION_BOOL, AT(run.script_stdin), "Run the script that stdin holds" },
    { "i interactive", OPTION_BOOL, AT(run.input), "Pass stdin on to the command" },
    { "t tty", OPTION_BOOL, AT(run.terminal), "Give the command a terminal" },
    { "timeout", OPTION_DURATION, AT(run.timeout_ms),
      "End the command after this long, with exit code 124" },
    { "serve", OPTION_BOOL, AT(run.serve),
      "For a server: let later syncs change files under the command" },
    { "detach", OPTION_BOOL, AT(run.detach), "Print the run's id and leave the command running" },
    { "pull", OPTION_BOOL, AT(run.pull), "Afterwards, bring home what changed on the box" },
    { "rev", OPTION_STRING, AT(run.revision), "Sync this commit in place of the working tree",
      .value = "REV" },
    { "staged", OPTION_BOOL, AT(run.staged), "Sync git's index in place of the working tree" },
    { "no-sync", OPTION_BOOL, AT(run.no_sync), "Use the workspace as it is" },
    { "sync-only", OPTION_BOOL, AT(run.sync_only), "Sync, and run nothing" },
    { "full-resync fresh-sync", OPTION_BOOL, AT(run.full_resync),
      "Empty the workspace first, dependencies and build output too" },
    { "no-hydrate", OPTION_BOOL, AT(run.no_hydrate),
      "Do not prepare the workspace with actions.workflow" },
    { "label", OPTION_STRING, AT(run.label), "Name the run in the history", .value = "TEXT" },
    { "preset", OPTION_STRING, AT(run.preset), "Run this preset of the config", .value = "PRESET" },
    { "scenario", OPTION_STRING, AT(run.scenario), "Fill the preset's {{scenario}}",
      .value = "TEXT" },
    { "preset-var", OPTION_LIST, AT(run.preset_variables), "Fill a {{NAME}} of the preset",
      .value = "NAME=VALUE" },
    { "env-from-profile", OPTION_LIST, AT(run.env_files),
      "Forward the allowed variables of this dotenv file", .value = "FILE" },
    { "env-helper", OPTION_STRING, AT(run.env_helper),
      "Leave .crabbox/env/NAME on the box, which runs a command with them", .value = "NAME" },
    { "preflight", OPTION_BOOL, AT(run.preflight), "First show the versions of the box's tools" },
    { "fresh-pr", OPTION_STRING, AT(run.fresh_pr),
      "Test a GitHub pull request: owner/repo#N, its URL, or N", .value = "PR" },
    { "apply-local-patch", OPTION_BOOL, AT(run.apply_local_patch),
      "Lay your uncommitted changes over that pull request" },
    { "download", OPTION_LIST, AT(run.downloads), "Afterwards, bring this file home",
      .value = "REMOTE=LOCAL" },
    { "artifact-glob", OPTION_LIST, AT(run.artifact_globs),
      "Afterwards, bring matching files home in an archive", .value = "GLOB" },
    { "require-artifact", OPTION_LIST, AT(run.required_artifacts),
      "The same, and exit 7 unless the command wrote one", .value = "GLOB" },
    { "capture-stdout", OPTION_STRING, AT(run.capture_stdout),
      "Write the command's stdout to this file", .value = "FILE" },
    { "capture-stderr", OPTION_STRING, AT(run.capture_stderr),
      "Write the command's stderr to this file", .value = "FILE" },
    { "capture-on-fail", OPTION_BOOL, AT(run.capture_on_fail),
      "After a failure, bring logs and reports home in an archive" },
    { "report", OPTION_STRING, AT(run.report), "Write the verdict as JSON, however the run ends",
      .value = "FILE" },
    { "timing-json", OPTION_BOOL, AT(run.timing_json), "End stderr with the timings as JSON" },
    { "lease-output", OPTION_STRING, AT(run.lease_output),
      "Before the sync, write which box is used as JSON", .value = "FILE" },
    { "debug", OPTION_BOOL, AT(debug), "Tell each step, with its time" },
    { 0 },
};

const RunOptions *
run_args_finish(RunArgs *args, const Invocation *call)
{
    if (args->debug)
        note_enable_debug();
    args->run.words = call->remote;
    args->run.shell = args->shell == TRISTATE_TRUE    ? SHELL_ALWAYS
                      : args->shell == TRISTATE_FALSE ? SHELL_NEVER
                                                      : SHELL_IF_NEEDED;
    return &args->run;
}

/* Past a bad flag, only a `--` shows which words are still ours. */
static const char *
find_report(const char *const *argv)
{
    const char *path = NULL;

    for (; *argv && !g_str_equal(*argv, "--"); argv++) {
        const char *flag = *argv + g_str_has_prefix(*argv, "--");
        if (g_str_has_prefix(flag, "-report="))
            path = strchr(flag, '=') + 1;
        else if (g_str_equal(flag, "-report") && g_strcmp0(argv[1], "--") != 0)
            path = argv[1];
    }
    return *argv ? path : NULL;
}

void
run_args_failed(const Invocation *call, const char *const *argv, const GError *error)
{
    const char *path = ((const RunArgs *)call->args)->run.report;

    if (!path && !call->remote)
        path = find_report(argv);
    if (path)
        verdict_report_refusal(path, error);
}
