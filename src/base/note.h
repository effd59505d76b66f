/* Crabbox's own lines on stderr. Stdout belongs to the command and to what scripts read. */
#pragma once

#include <glib.h>

void note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Printed only after note_enable_debug(), with the milliseconds since then. */
void note_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);
void note_enable_debug(void);
gboolean note_debugging(void);

/* A line that the next one overwrites. Shown only on a terminal. */
void note_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void note_progress_end(void);

/* Whether @fd is a terminal that takes colour, and NO_COLOR is unset. */
gboolean note_colour(int fd);
