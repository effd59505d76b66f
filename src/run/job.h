/* A job is a run that the config describes. */
#pragma once

#include "actions/hydrate.h"
#include "run/plan.h"

/* What the command line asks for. It wins over the job's keys, and adds to its lists. */
typedef struct {
    const char *name;
    const RunOptions *run; /* its words are appended to the job's command */
    gboolean github_runner;
} JobRequest;

typedef struct {
    const Config *config;
    const Job *job;
    RunOptions run;
    gboolean hydrates;
    HydrateOptions hydration;
    GStrv words, artifact_globs, required_artifacts; /* what @run points to */
    gint64 began_at;
} JobPlan;

/* Lays the job's settings over @config, which must outlive the plan. */
JobPlan *job_plan_new(Config *config, const JobRequest *request, GError **error);
void job_plan_free(JobPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobPlan, job_plan_free)

/* Returns the exit code, or sets the error. */
int job_plan_run(const JobPlan *plan, GError **error);

void job_print_list(const Config *config);
