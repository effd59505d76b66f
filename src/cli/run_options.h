/* The flags of `run`, which other commands that run things share. */
#pragma once

#include "cli/command.h"
#include "run/plan.h"

typedef struct {
    RunOptions run;
    Tristate shell;
    gboolean debug;
} RunArgs;

extern const Option run_options[];

/* The option tables of a command whose arguments start with a RunArgs. */
#define RUN_OPTION_TABLES(except_lease, except_run)                                                \
    { lease_options, offsetof(RunArgs, run.lease), except_lease },                                 \
    {                                                                                              \
        run_options, 0, except_run                                                                 \
    }

/* The config's flags that go with them. */
#define RUN_FLAG_GROUPS (FLAGS_CREATION | FLAGS_SYNC | FLAGS_ENV | FLAGS_RESULTS | FLAGS_PREFLIGHT)

/* A Command.failed that writes the report of --report, unless the run has. */
void run_args_failed(const Invocation *call, const char *const *argv, const GError *error);

/* Completes @args from the rest of the command line. */
const RunOptions *run_args_finish(RunArgs *args, const Invocation *call);
