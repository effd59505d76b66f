#include "guest/prune.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/fs.h"
#include "tree/cursor.h"
#include "tree/path.h"

#define NOTE "emptied"

void
prune_note(const Workspace *workspace, const GPtrArray *removed)
{
    g_autoptr(GByteArray) emptied = g_byte_array_new();

    for (guint i = 0; i < removed->len; i++) {
        const char *path = removed->pdata[i];
        if (i > 0 && path_is_sibling(path, removed->pdata[i - 1]))
            continue;
        for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
            g_autofree char *above = g_strndup(path, slash - path);
            if (!g_hash_table_contains(workspace->tracker->tree->directories, above))
                put_text(emptied, above);
        }
    }
    if (emptied->len > 0) {
        g_autofree char *file = path_join(workspace->meta, NOTE);
        autofd int fd = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        fd_write_all(fd, emptied->data, emptied->len);
    }
}

/* Sets errno. */
static gboolean
remove_directory(Placer *placer, const char *path)
{
    g_auto(Cursor) cursor = cursor_at(placer->workspace->tracker->root_fd);
    struct stat info;

    if (!cursor_stat(&cursor, path, &info) || !S_ISDIR(info.st_mode))
        return TRUE;
    return place_move_aside(placer, cursor_parent(&cursor, path), path);
}

gboolean
prune_finish(Placer *placer, GError **error)
{
    g_autofree char *file = path_join(placer->workspace->meta, NOTE);
    g_autoptr(GHashTable) emptied = path_set_new();
    g_autofree char *bytes = NULL;
    Reader reader = { 0 };

    if (!g_file_get_contents(file, &bytes, &reader.left, NULL))
        return TRUE;
    reader.next = (const guint8 *)bytes;
    while (reader_more(&reader)) {
        const char *path = take_text(&reader);
        if (path_is_safe(path) &&
            !g_hash_table_contains(placer->workspace->tracker->tree->directories, path))
            path_set_add(emptied, path);
    }

    g_autoptr(GPtrArray) paths = path_set_sorted(emptied);
    for (guint i = 0; i < paths->len; i++) {
        if (!remove_directory(placer, paths->pdata[i]))
            return fail_unwritable(placer, paths->pdata[i], error);
    }
    return fs_remove_tree(AT_FDCWD, file, error);
}
