#include "tree/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "tree/path.h"

Cursor
cursor_at(int root)
{
    return (Cursor){
        .root = root,
        .path = g_string_new(""),
        .open = g_array_new(FALSE, FALSE, sizeof(int)),
    };
}

static int
deepest(const Cursor *cursor)
{
    return cursor->open->len ? g_array_index(cursor->open, int, cursor->open->len - 1)
                             : cursor->root;
}

static void
ascend(Cursor *cursor)
{
    gsize length = cursor->path->len - 1;

    close(deepest(cursor));
    g_array_set_size(cursor->open, cursor->open->len - 1);
    while (length > 0 && cursor->path->str[length - 1] != '/')
        length--;
    g_string_truncate(cursor->path, length);
}

void
cursor_clear(Cursor *cursor)
{
    int cause = errno;

    while (cursor->open->len > 0)
        ascend(cursor);
    g_array_unref(cursor->open);
    g_string_free(cursor->path, TRUE);
    errno = cause;
}

static gboolean
descend(Cursor *cursor, const char *name, gboolean make)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(deepest(cursor), name, flags);

    if (fd < 0 && errno == ENOENT && make &&
        (mkdirat(deepest(cursor), name, 0777) == 0 || errno == EEXIST))
        fd = openat(deepest(cursor), name, flags);
    if (fd < 0) {
        errno = errno == ELOOP ? ENOTDIR : errno;
        return FALSE;
    }
    g_array_append_val(cursor->open, fd);
    g_string_append(cursor->path, name);
    g_string_append_c(cursor->path, '/');
    return TRUE;
}

static int
walk(Cursor *cursor, const char *path, gboolean make)
{
    while (strncmp(path, cursor->path->str, cursor->path->len) != 0)
        ascend(cursor);
    for (const char *slash; (slash = strchr(path + cursor->path->len, '/'));) {
        const char *start = path + cursor->path->len;
        g_autofree char *name = g_strndup(start, slash - start);
        if (!descend(cursor, name, make))
            return -1;
    }
    return deepest(cursor);
}

int
cursor_parent(Cursor *cursor, const char *path)
{
    return walk(cursor, path, FALSE);
}

int
cursor_make_parent(Cursor *cursor, const char *path)
{
    return walk(cursor, path, TRUE);
}

gboolean
cursor_stat(Cursor *cursor, const char *path, struct stat *info)
{
    int parent = cursor_parent(cursor, path);

    return parent >= 0 && fstatat(parent, path_name(path), info, AT_SYMLINK_NOFOLLOW) == 0;
}

int
cursor_open(Cursor *cursor, const char *path)
{
    int parent = cursor_parent(cursor, path);

    if (parent < 0)
        return -1;
    return openat(parent, path_name(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

gboolean
errno_means_absent(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}
