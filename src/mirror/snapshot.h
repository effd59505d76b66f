/* A private work tree that holds exactly one commit or the index of a checkout, for a sync to take
 * as its source. It shares the checkout's objects, refs and config as a linked worktree does, but
 * the checkout has no record of it. */
#pragma once

#include <glib.h>

typedef struct Snapshot Snapshot;

/* Settles what @revision of the checkout at @root is; NULL stands for the index, which
 * GIT_INDEX_FILE may name. The ignored files that @extra matches come from the checkout. */
Snapshot *snapshot_new(const char *root, const char *revision, const char *const *extra,
                       GError **error);
void snapshot_free(Snapshot *snapshot);

/* One for each checkout, whatever the revision. */
const char *snapshot_path(const Snapshot *snapshot);

/* Waits for the directory's lock and puts the files there. They stay until *@lock, which the caller
 * closes even after a failure, is closed. */
gboolean snapshot_hold(const Snapshot *snapshot, int *lock, GError **error);

/* Removes those whose checkout is gone, or that were last held a week ago. snapshot_hold() does so
 * too. */
void snapshot_prune(void);
