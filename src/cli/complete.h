/* What a shell offers at the cursor, from the tables. */
#pragma once

#include <glib.h>

#define COMPLETE_FILES ":files"
#define COMPLETE_COMMAND ":command"

/* @words follow "crabbox", and the last is the one being typed. Gives a line of "WORD\tHELP" for
 * each candidate, or just COMPLETE_FILES or COMPLETE_COMMAND, which leave it to the shell. */
char *complete(const char *root, const char *const *words);
