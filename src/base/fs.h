/* Small jobs on files and directories. */
#pragma once

#include <glib.h>

/* mkdir -p, private to the user. */
gboolean fs_make_private_dir(const char *path, GError **error);

/* rm -rf that follows no link and gets through read-only directories. A missing path is fine.
 * @dir is a directory's descriptor or AT_FDCWD. */
gboolean fs_remove_tree(int dir, const char *path, GError **error);

/* The names in a directory, without "." and "..", or NULL with errno set. Follows no final link. */
GPtrArray *fs_list(int dir, const char *path);

/* Only the names that may be those of directories. */
GPtrArray *fs_list_directories(int dir, const char *path);

/* Takes an exclusive lock on @path, which it makes. Closing the returned descriptor, or the end of
 * the process, releases it. Returns -1 with errno set; EWOULDBLOCK if it is held and not @wait. */
int fs_lock(const char *path, gboolean wait);

/* Replaces @path in one step with a file of mode 0600. Does not wait for the disk. */
gboolean fs_write_private(const char *path, const void *data, gsize size, GError **error);
