/* The script of a `run:` step, with its expressions filled in so that text stays text.
 *
 * GitHub pastes each value into the source, where a branch called `$(reboot)` would run. Here a
 * value is pasted only if it means nothing to a shell, or if the workflow's author wrote it. Any
 * other goes into a variable, which the script then names, quoted to suit the place. */
#pragma once

#include "actions/expression.h"
#include "actions/workflow.h"

/* Adds those variables to @env. Unless @is_shell, such a value is ERROR_USAGE. */
char *script_expand(Scope *scope, const Workflow *workflow, const char *source, gboolean is_shell,
                    json_t *env, GError **error);
