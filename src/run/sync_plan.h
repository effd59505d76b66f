/* `crabbox sync-plan`: the manifest in figures. Needs no box. */
#pragma once

#include "config/config.h"

gboolean sync_plan_print(const Config *config, gint64 limit, gboolean json, GError **error);
