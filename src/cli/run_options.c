#include "cli/run_options.h"

#include "base/note.h"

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
    { "no-sync", OPTION_BOOL, AT(run.no_sync), "Use the workspace as it is" },
    { "sync-only", OPTION_BOOL, AT(run.sync_only), "Sync, and run nothing" },
    { "full-resync fresh-sync", OPTION_BOOL, AT(run.full_resync),
      "Empty the workspace first, dependencies and build output too" },
    { "label", OPTION_STRING, AT(run.label), "Name the run in the history", .value = "TEXT" },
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
