/* The box's processes: all that descend from the guest's supervisor, which adopts every orphan. */
#pragma once

#include <glib.h>

/* Neither counts the caller. */
gboolean processes_any(void);
/* Asks them to end, and after a moment kills them. */
void processes_end_all(void);

/* When the process started, in ticks since boot, which tells it from a later one with its id.
 * 0 if there is none. */
gint64 process_birth(GPid pid);

/* Signals the living processes of the session that @leader began. Returns how many there were. */
guint processes_signal_session(GPid leader, int number);
