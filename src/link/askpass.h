/* The link has no terminal, so its ssh asks for passphrases and codes through this program, which
 * puts the question to the terminal of the command that is waiting. */
#pragma once

#include <glib.h>

/* Adds to @environment, which it takes, what makes ssh ask on the terminal at @path. */
GStrv askpass_arrange(GStrv environment, const char *path);

/* Whether ssh started this process to ask; main() checks that before it reads its arguments. */
gboolean askpass_wanted(const char *const *args);
int askpass_main(const char *prompt);
