/* Setup steps: commands that run before the user's, unless they have passed in this workspace for
 * the same content of their inputs. */
#pragma once

#include "guest/workspace.h"

typedef struct {
    char *source; /* for the shell */
    Hash inputs;
} SetupStep;

/* The request's steps that are due, as an array of SetupStep. Needs the lock and an exact tree. */
GArray *setup_plan(Workspace *workspace, const Fields *request);

gboolean setup_has_passed(const Workspace *workspace, const SetupStep *step);
void setup_record(const Workspace *workspace, const SetupStep *step, gboolean passed);
/* For when what the steps made may have gone. */
void setup_forget(const Workspace *workspace);
