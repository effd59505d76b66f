/* Reads files and sends them. What is sent, not what was seen earlier, becomes each entry's current
 * version, so a file that is being edited meanwhile cannot make the two ends disagree. */
#pragma once

#include "tree/tracker.h"
#include "wire/channel.h"

typedef struct {
    Tracker *tracker;
    Channel *box;
    Channel *client;    /* is told of the progress */
    GHashTable *offers; /* Entry -> GBytes, the hashes of the chunks that the box has for it */
    gint64 deadline;    /* monotonic; 0 for none */

    GMutex lock;
    guint64 files_sent, bytes_sent, bytes_due;
    gint64 report_at;
    int tears; /* how often a file was rewritten while it was read */
} Content;

gboolean content_send(Content *content, const GPtrArray *entries, GError **error);
