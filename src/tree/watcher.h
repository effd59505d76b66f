/* Tells where in a tree to look. It is asked, and runs no thread: events wait in the kernel. */
#pragma once

#include <glib.h>

typedef struct Watcher Watcher;

typedef enum {
    TOUCHED = 1 << 0,
    TOUCHED_CONTENT = 1 << 1,   /* written to, which its stamp may not show */
    TOUCHED_DIRECTORY = 1 << 2, /* made, moved or removed; nothing below it is watched now */
} Touch;

/* NULL where changes go unreported: no inotify, or a network or user-space file system. */
Watcher *watcher_new(const char *root);
void watcher_free(Watcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watcher, watcher_free)

/* Watches one directory of the tree, if it is one. Look at what it holds after this, not before. */
void watcher_add(Watcher *watcher, const char *directory);
gboolean watcher_has(const Watcher *watcher, const char *directory);
/* Whether a watch could not be had. Such a watcher is of no more use. */
gboolean watcher_is_broken(const Watcher *watcher);

/* Readable when there is something to drain. */
int watcher_fd(const Watcher *watcher);

/* Merges what happened into @touched, a path set whose values are Touch flags. FALSE if events were
 * lost or the root went: then nothing is watched any more. */
gboolean watcher_drain(Watcher *watcher, GHashTable *touched);

void touched_add(GHashTable *touched, const char *path, Touch how);
Touch touched_get(GHashTable *touched, const char *path);
