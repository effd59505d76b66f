/* Looks at the box before the command, in the same flight: --preflight and the profile's doctor. */
#pragma once

#include "run/plan.h"

/* Adds a `check` to @request for each that @plan asks for. */
gboolean checks_add(const RunPlan *plan, Fields *request, GError **error);

/* For `doctor --id`: adds what the profile's doctor finds, if it is enabled. */
void checks_examine(const Config *config, Lease *lease, Checkup *checkup);
