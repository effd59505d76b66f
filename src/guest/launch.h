/* Starts a command. A login shell runs first and then executes this binary again, which gives the
 * command its directory, variables and streams. So login scripts can neither print into its output
 * nor undo those, and no value is ever in a command line. */
#pragma once

#include "wire/fields.h"

typedef struct {
    GPid pid;     /* leads its own session and process group */
    int input;    /* -1 unless asked for */
    int output;   /* with a terminal, its master, and then @input is the same file */
    int errors;   /* -1 with a terminal */
    int launched; /* gives a byte if the command was reached */
    int login;    /* holds what the login scripts printed */
} Launched;

/* @command has `directory`, `env`s and one of `arg`s, `shell` and `script`; and may have
 * `path_prefix`, `input`, and `terminal` with `rows` and `columns`. The descriptors do not block.
 */
gboolean launch(const Fields *command, Launched *launched, GError **error);

/* For a process that has ended: NULL if it got as far as the command, and else why not. */
char *launch_failure(const Launched *launched);
void launched_clear(Launched *launched);

void launch_resize(int terminal, const Fields *size);
