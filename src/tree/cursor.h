/* Reaches paths below a root without following a symbolic link, one directory at a time. It keeps
 * the last path's directories open, so paths in order cost one system call each. One per thread,
 * and short-lived: an open directory may be moved. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

typedef struct {
    int root;
    GString *path; /* of the deepest open directory, with a final slash */
    GArray *open;  /* descriptors, one for each part of @path */
} Cursor;

/* @root stays the caller's. */
Cursor cursor_at(int root);
void cursor_clear(Cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cursor, cursor_clear)

/* The directory that holds @path, good until the next call; or -1 with errno set, to ENOENT or
 * ENOTDIR if a part is missing or no real directory. */
int cursor_parent(Cursor *cursor, const char *path);
/* The same, but makes what is missing. */
int cursor_make_parent(Cursor *cursor, const char *path);

/* lstat(2), and open(2) for reading that does not block on a pipe. Both set errno. */
gboolean cursor_stat(Cursor *cursor, const char *path, struct stat *info);
int cursor_open(Cursor *cursor, const char *path);

/* Whether errno says that nothing is at a path, rather than that we may not look. */
gboolean errno_means_absent(void);
