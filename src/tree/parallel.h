/* Spreads work on many files over the processors. */
#pragma once

#include <glib.h>

typedef gboolean (*SliceFunc)(gpointer data, guint from, guint to, GError **error);

/* Calls @work for each slice of [0, @count), @slice long, roughly in order. A single slice stays on
 * the calling thread. Stops at the first error. */
gboolean parallel_for(guint count, guint slice, SliceFunc work, gpointer data, GError **error);

/* How many threads that uses at most. */
guint parallel_width(void);
