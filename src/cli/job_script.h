/* `job run --dry-run`: a job as the commands that do the same. */
#pragma once

#include "run/job.h"

gboolean job_script_print(const JobPlan *plan, GError **error);
