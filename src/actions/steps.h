/* Runs a workflow's job straight on a box, one step after another, with no GitHub involved. */
#pragma once

#include "actions/session.h"
#include "actions/workflow.h"

/* Walks the job as far as it can be known without a box, and refuses with ERROR_USAGE what could be
 * reached and is not supported. */
gboolean steps_check(const Config *config, Workflow *workflow, GError **error);

/* Runs it and hands over. Gives the run's id. A step that fails is ERROR_REMOTE. */
char *steps_run(Session *session, Workflow *workflow, GError **error);
