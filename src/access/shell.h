/* A shell on the box: a run that syncs nothing, holds no sync up and leaves no history. */
#pragma once

#include "lease/lease.h"

typedef struct {
    LeaseRequest lease;
    gboolean at_home; /* and not in the workspace */
    /* Joined by blanks into a line for the shell, as ssh does. Empty for the shell itself. */
    const char *const *words;
} ShellOptions;

/* Returns the shell's exit code, or sets the error. */
int shell_main(const Config *config, const ShellOptions *options, GError **error);
