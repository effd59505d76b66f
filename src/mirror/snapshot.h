/* A private work tree that holds exactly one commit or the index of a checkout, for a sync to take
 * as its source. It shares the checkout's objects, refs and config as a linked worktree does, but
 * the checkout has no record of it. */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    int lock;
} Snapshot;

/* Brings the snapshot of the checkout at @root to @revision, or with NULL to the index, which
 * GIT_INDEX_FILE may name. Waits while another process holds it. Keep it until the sync is done. */
Snapshot *snapshot_take(const char *root, const char *revision, GError **error);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)
