/* The box's part of hydration: it keeps what a workflow handed over, for each workspace, and gives
 * it to every command there. The laptop reads the workflow and runs its steps as commands. */
#pragma once

#include "guest/guest.h"

/* ERROR_UNHYDRATED if the request `needs_hydration` and the workspace has had none. */
gboolean hydration_check(const Call *call, GError **error);
/* Adds the variables and the PATH entries, if there are any, to a command for launch(). */
void hydration_apply(const Workspace *workspace, Fields *command);
gboolean hydration_is_done(const Workspace *workspace);
void hydration_forget(const Workspace *workspace);

/* For a box that stops. The first asks jobs that wait on a GitHub runner to finish; the second
 * forgets every hydration and removes what the workflows handed over in the user's home. */
void hydration_end_jobs(void);
void hydration_remove_all(void);

gboolean serve_hydrate(Call *call, GError **error);
gboolean serve_hydrated(Call *call, GError **error);
