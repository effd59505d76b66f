/* The user's terminal, while a command on the box has it. */
#pragma once

#include "wire/fields.h"

/* Passes every key on, Ctrl-C too. Does nothing unless stdin is a terminal. */
void terminal_make_raw(void);
/* Safe in a signal handler. */
void terminal_restore(void);

/* Adds `rows` and `columns`. */
void terminal_add_size(Fields *fields);
