/* A run's output on the laptop: its first and last part, with each chunk's stream and time. */
#pragma once

#include <glib.h>

typedef enum {
    LOG_GAP = 0, /* stands for the part that was left out */
    LOG_STDOUT = 1,
    LOG_STDERR = 2,
} LogStream;

typedef struct RunLog RunLog;

typedef struct {
    guint64 bytes;  /* that the command wrote */
    guint64 stored; /* the size of the file; 0 if there is none */
    gboolean truncated;
} LogTotals;

/* Touches the disk only once there is output, and then replaces an earlier log of the run.
 * Where the output holds a value of @forwarded (NAME=value; may be NULL), the log gets its name. */
RunLog *run_log_new(const char *run_id, const char *const *forwarded);
/* Never fails: a log that cannot be written counts as truncated. For one thread at a time. */
void run_log_append(RunLog *log, LogStream stream, const void *data, gsize size);
/* Frees @log. */
LogTotals run_log_close(RunLog *log);

typedef struct {
    LogStream stream;
    gint64 at;
    const guint8 *data; /* for a gap, a line that says how much is missing */
    gsize size;
} LogChunk;

/* Calls @visit for each chunk, in order. A run without a log has none. */
gboolean run_log_replay(const char *run_id, void (*visit)(const LogChunk *chunk, gpointer data),
                        gpointer data, GError **error);
/* Of the file; 0 if there is none. */
guint64 run_log_size(const char *run_id);
void run_log_remove(const char *run_id);
