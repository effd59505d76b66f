#include "base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

gboolean
fs_make_private_dir(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0700) == 0 ||
           fail_errno(error, ERROR_FAILED, "cannot make the directory %s", path);
}

static GPtrArray *
list(int dir, const char *path, gboolean only_directories)
{
    autofd int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);

    if (!stream)
        return NULL;
    fd = -1;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (only_directories && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            continue;
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    closedir(stream);
    return names;
}

GPtrArray *
fs_list(int dir, const char *path)
{
    return list(dir, path, FALSE);
}

GPtrArray *
fs_list_directories(int dir, const char *path)
{
    return list(dir, path, TRUE);
}

static gboolean
remove_children(int parent, const char *path, GError **error)
{
    autofd int dir = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(GPtrArray) names = dir < 0 ? NULL : fs_list(dir, ".");

    if (!names)
        return fail_errno(error, ERROR_FAILED, "cannot remove %s", path);
    for (guint i = 0; i < names->len; i++) {
        if (!fs_remove_tree(dir, names->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean
fs_remove_tree(int dir, const char *path, GError **error)
{
    struct stat info;

    if (unlinkat(dir, path, 0) == 0 || errno == ENOENT)
        return TRUE;
    if (fstatat(dir, path, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(info.st_mode))
        return fail_errno(error, ERROR_FAILED, "cannot remove %s", path);
    /* Go's module cache, for one, is read-only all the way down. */
    if ((info.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(dir, path, S_IRWXU, 0);
    if (!remove_children(dir, path, error))
        return FALSE;
    return unlinkat(dir, path, AT_REMOVEDIR) == 0 || errno == ENOENT ||
           fail_errno(error, ERROR_FAILED, "cannot remove %s", path);
}

int
fs_lock(const char *path, gboolean wait)
{
    for (;;) {
        autofd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        struct stat held, named;

        if (fd < 0 || flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0 || fstat(fd, &held) < 0)
            return -1;
        /* The last holder may have removed the file, to leave nothing behind. */
        if (stat(path, &named) == 0 && named.st_ino == held.st_ino)
            return g_steal_fd(&fd);
    }
}

gboolean
fs_write_private(const char *path, const void *data, gsize size, GError **error)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    autofd int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);

    if (fd >= 0 && fd_write_all(fd, data, size) && rename(temporary, path) == 0)
        return TRUE;
    error_set_errno(error, ERROR_FAILED, "cannot write %s", path);
    if (fd >= 0)
        unlink(temporary);
    return FALSE;
}
