#include "run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/fs.h"
#include "base/text.h"
#include "tree/cursor.h"
#include "tree/path.h"

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int
output_directory(const char *root, const char *path, GError **error)
{
    autofd int top = open(root, DIRECTORY);
    g_auto(Cursor) cursor = cursor_at(top);
    mode_t mask = umask(077);
    int parent = cursor_make_parent(&cursor, path);

    umask(mask);
    if (parent >= 0)
        return fcntl(parent, F_DUPFD_CLOEXEC, 0);
    if (errno == ENOTDIR)
        error_set(error, ERROR_FAILED, "cannot write %s/%s: a link or a file is in the way", root,
                  path);
    else
        error_set_errno(error, ERROR_FAILED, "cannot write %s/%s", root, path);
    return -1;
}

/* Opened anew, a redirected stream of ours would be emptied, and written from its start. */
static int
open_in_place(const char *path)
{
    if (g_str_equal(path, "/dev/stdout") || g_str_equal(path, "/dev/stderr"))
        return fcntl(g_str_has_suffix(path, "out") ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC,
                     0);
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

gboolean
output_open(Output *output, const char *root, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat info;

    output->path = g_strdup(path);
    if (!root && lstat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        output->fd = open_in_place(path);
    } else {
        if (root ? (output->directory = output_directory(root, path, error)) < 0
                 : !fs_make_private_dir(parent, error))
            return FALSE;
        if (!root)
            output->directory = open(parent, DIRECTORY);
        output->temporary = text_random_id(".crabbox-output-", 8);
        output->fd = openat(output->directory, output->temporary,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return output->fd >= 0 || fail_errno(error, ERROR_FAILED, "cannot write %s", path);
}

gboolean
output_commit(Output *output, GError **error)
{
    if (output->temporary && renameat(output->directory, output->temporary, output->directory,
                                      path_name(output->path)) < 0)
        return fail_errno(error, ERROR_FAILED, "cannot write %s", output->path);
    g_clear_pointer(&output->temporary, g_free);
    return TRUE;
}

void
output_clear(Output *output)
{
    if (output->temporary)
        unlinkat(output->directory, output->temporary, 0);
    fd_close(&output->fd);
    fd_close(&output->directory);
    g_clear_pointer(&output->temporary, g_free);
    g_clear_pointer(&output->path, g_free);
}

gboolean
output_open_live(Output *output, const char *path, GError **error)
{
    return !path || (output_open(output, NULL, path, error) && output_commit(output, error));
}

gboolean
output_json(const char *path, const json_t *value, GError **error)
{
    g_auto(Output) output = OUTPUT_NONE;
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    return output_open(&output, NULL, path, error) &&
           (fd_write_all(output.fd, line, strlen(line)) ||
            fail_errno(error, ERROR_FAILED, "cannot write %s", path)) &&
           output_commit(&output, error);
}

/* @path without links, as far as it exists. NULL, with errno set, if it cannot be made. */
static char *
resolve(const char *path, gboolean is_parent)
{
    g_autofree char *real = realpath(path, NULL);

    if (real && g_file_test(real, G_FILE_TEST_IS_DIR) != is_parent) {
        errno = is_parent ? ENOTDIR : EISDIR;
        return NULL;
    }
    if (real)
        return access(real, W_OK) == 0 ? g_steal_pointer(&real) : NULL;
    if (errno != ENOENT)
        return NULL;

    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *above = resolve(parent, TRUE);
    return above ? g_canonicalize_filename(name, above) : NULL;
}

gboolean
output_claim(GPtrArray *claimed, const char *path, GError **error)
{
    struct stat info;

    if (g_str_has_suffix(path, "/"))
        return fail(error, ERROR_USAGE, "%s is a directory; name a file in it", path);
    if (g_str_has_prefix(path, "/dev/std") ||
        (stat(path, &info) == 0 && (S_ISCHR(info.st_mode) || S_ISFIFO(info.st_mode))))
        return TRUE;

    g_autofree char *real = resolve(path, FALSE);
    if (!real)
        return fail_errno(error, ERROR_USAGE, "cannot write %s", path);
    for (guint i = 0; i < claimed->len; i++) {
        if (path_is_within(real, claimed->pdata[i]) || path_is_within(claimed->pdata[i], real))
            return fail(error, ERROR_USAGE, "two outputs collide at %s; give each its own path",
                        real);
    }
    g_ptr_array_add(claimed, g_steal_pointer(&real));
    return TRUE;
}
