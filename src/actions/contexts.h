/* What a job that runs straight on a box knows of itself: the contexts of its expressions, and the
 * variables that GitHub's runner would set. */
#pragma once

#include "actions/session.h"
#include "actions/workflow.h"

/* All but `env` and `steps`. Without a @session, and so a @machine, what only a box can tell is
 * EXPRESSION_UNKNOWN. */
json_t *contexts_new(const Config *config, const Workflow *workflow, const Session *session,
                     const char *machine, GError **error);

/* GITHUB_SHA, RUNNER_TEMP, INPUT_NAME and their kin. */
json_t *contexts_variables(const json_t *contexts);

/* Whether @machine, from `uname -m`, is arm64. */
gboolean machine_is_arm(const char *machine);
