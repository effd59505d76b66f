/* The flags of a run that do not go together. */
#pragma once

#include "run/plan.h"

gboolean clashes_check(const Config *config, const RunOptions *options, GError **error);
