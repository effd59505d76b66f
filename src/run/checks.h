/* Looks at the box before the command, in the same flight: --preflight and the profile's doctor. */
#pragma once

#include "run/plan.h"

/* Adds a `check` to @request for each that @plan asks for. */
gboolean checks_add(const RunPlan *plan, Fields *request, GError **error);
