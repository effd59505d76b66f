/* Automatic hydration. A run only says that it needs one, and the box refuses it if its workspace
 * has had none. So a hydrated box costs a run nothing. */
#pragma once

#include "remote/follow.h"
#include "run/plan.h"

gboolean run_needs_hydration(const RunPlan *plan);

/* follow_run(), but a run that is refused for that reason hydrates and starts again. Sets *@outcome
 * if the hydration fails. */
gboolean follow_hydrated(Follow *follow, const RunPlan *plan, Lease *lease, Outcome *outcome,
                         GError **error);
