/* What steps.c, which decides the course of a job, shares with step.c, which runs one script. */
#pragma once

#include "actions/expression.h"
#include "actions/session.h"
#include "actions/workflow.h"

/* One pass through the job. */
typedef struct {
    Workflow *workflow;
    Session *session; /* NULL in a check, where nothing runs */
    gboolean arm;
    json_t *exported; /* what steps have put in GITHUB_ENV */
    guint count;      /* of the steps so far */
} Pass;

/* A list of steps: the job's, or a composite action's. */
typedef struct {
    Pass *pass;
    const char *file;
    int depth;
    json_t *contexts;
    json_t *outer_env; /* the workflow's and the job's, which GITHUB_ENV overrides */
    json_t *inner_env; /* of the steps that called the action, which override that */
    gint64 deadline;   /* monotonic; 0 for none */
    gboolean failed;
} Frame;

typedef struct {
    Frame *frame;
    const Yaml *node;
    Scope scope;
    json_t *env; /* the `env` context: all of the above, and its own */
    json_t *outputs;
    gint64 deadline;
} Step;

/* Both fail with ERROR_REMOTE if the script does. */
gboolean step_run_script(Step *step, GError **error);
/* Runs a @function of tools.sh in the same way. */
gboolean step_run_function(Step *step, const char *function, GError **error);
