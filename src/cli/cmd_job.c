/* The commands on the config's jobs. */
#include "cli/job_script.h"
#include "cli/lease_options.h"
#include "cli/run_options.h"

static int
job_list_main(Invocation *call, G_GNUC_UNUSED GError **error)
{
    job_print_list(call->config);
    return 0;
}

const Command command_job_list = {
    .name = "job list",
    .summary = "List the jobs of the config",
    .example = "crabbox job list",
    .needs = NEEDS_CONFIG,
    .run = job_list_main,
};

typedef struct {
    RunArgs common;
    gboolean github_runner, dry_run;
} JobArgs;

static const Option job_options[] = {
    { "stop stop-after", OPTION_STRING, offsetof(JobArgs, common.run.lease.stop_after),
      "When to stop the box, in place of the job's policy", .value = "WHEN",
      .choices = "auto always success failure never" },
    { "github-runner", OPTION_BOOL, offsetof(JobArgs, github_runner),
      "Hydrate through a GitHub runner" },
    { "dry-run", OPTION_BOOL, offsetof(JobArgs, dry_run),
      "Print the commands that would do the same, and run none" },
    { 0 },
};

static int
job_run_main(Invocation *call, GError **error)
{
    JobArgs *args = call->args;
    JobRequest request = {
        .name = call->words[0],
        .run = run_args_finish(&args->common, call),
        .github_runner = args->github_runner,
    };
    g_autoptr(JobPlan) plan = job_plan_new(call->config, &request, error);

    if (!plan)
        return 0;
    return args->dry_run ? !job_script_print(plan, error) : job_plan_run(plan, error);
}

const Command command_job_run = {
    .name = "job run",
    .usage = "JOB [-- ARG...]",
    .summary = "Run a job of the config",
    .description =
        "The job runs at the checkout's root, and words after -- are appended to its "
        "command. Flags win over the job's keys, and add to its artifacts and downloads.",
    .example = "crabbox job run test\ncrabbox job run test --warm -- -k parser",
    .min_words = 1,
    .max_words = 1,
    .remote = REMOTE_AFTER_DASHES,
    .options = { { job_options },
                 RUN_OPTION_TABLES(NULL, "shell script script-stdin preset scenario preset-var") },
    .flag_groups = RUN_FLAG_GROUPS,
    .args_size = sizeof(JobArgs),
    .run = job_run_main,
    .failed = run_args_failed,
};
