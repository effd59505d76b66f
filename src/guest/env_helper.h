/* The script of `run --env-helper`, which gives later commands a run's variables. */
#pragma once

#include "guest/workspace.h"

#define ENV_HELPER_DIRECTORY ".crabbox/env"

/* Does nothing unless @request has an `env_helper`. */
gboolean env_helper_write(const Workspace *workspace, const Fields *request, GError **error);
