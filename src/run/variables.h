/* The variables that a run forwards, and the helper that keeps them on the box. */
#pragma once

#include "run/plan.h"

/* NAME=value, each name once: what env_forwarded() gives, then the preset's. */
GStrv variables_plan(const RunPlan *plan, GError **error);

/* Adds the script of --env-helper, if one is asked for, to the guest's @request. */
gboolean variables_add_helper(const RunPlan *plan, Fields *request, GError **error);

/* Names them on stderr, if the user chose them for this run. */
void variables_tell(const RunPlan *plan, const char *provider);
