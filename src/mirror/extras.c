#include "mirror/extras.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/fs.h"
#include "mirror/job.h"
#include "tree/cursor.h"
#include "tree/hash.h"
#include "tree/path.h"
#include "tree/repository.h"

/* Is there while the snapshot may hold such files. */
#define MARKER ".git/crabbox-extras"

static GPtrArray *
list_extras(const char *checkout, const char *snapshot, const char *const *globs, GError **error)
{
    if (!globs || !*globs)
        return g_ptr_array_new();

    Repository *repository = repository_open(checkout, "", NULL, error);
    Repository *target = repository ? repository_open(snapshot, "", NULL, error) : NULL;
    g_autoptr(GPtrArray) matching =
        target ? repository_list_matching(repository, globs, error) : NULL;
    g_autoptr(GPtrArray) unignored =
        matching ? repository_list_others(repository, NULL, error) : NULL;
    g_autoptr(GHashTable) never_added = path_set_new();
    GPtrArray *extras = unignored ? g_ptr_array_new_with_free_func(g_free) : NULL;

    for (guint i = 0; extras && i < unignored->len; i++)
        path_set_add(never_added, unignored->pdata[i]);
    for (guint i = 0; extras && i < matching->len; i++) {
        const char *path = matching->pdata[i];
        if (path_is_safe(path) && !g_hash_table_contains(never_added, path) &&
            !repository_tracks(target, path))
            g_ptr_array_add(extras, g_strdup(path));
    }
    g_clear_pointer(&repository, repository_free);
    g_clear_pointer(&target, repository_free);
    return extras;
}

static gboolean
remove_others(const char *snapshot, const GPtrArray *extras, GError **error)
{
    Git git = { .root = snapshot };
    g_autoptr(GString) others = job_run(&git, ARGV("ls-files", "-z", "--others"), NULL, error);
    g_autoptr(GHashTable) kept = path_set_new();

    for (guint i = 0; i < extras->len; i++)
        path_set_add(kept, extras->pdata[i]);
    for (gsize at = 0; others && at < others->len; at += strlen(others->str + at) + 1) {
        g_autofree char *path = path_join(snapshot, others->str + at);
        if (!g_hash_table_contains(kept, others->str + at) &&
            !fs_remove_tree(AT_FDCWD, path, error))
            return FALSE;
    }
    return others != NULL;
}

/* Every time, because a directory that was swapped for another leaves its files' times alone. */
static gboolean
copy(const char *from, Cursor *snapshot, const char *path)
{
    int dir = cursor_make_parent(snapshot, path);
    struct stat source;
    Hash hash;

    if (dir < 0 || lstat(from, &source) != 0)
        return errno_means_absent();
    if (unlinkat(dir, path_name(path), 0) != 0 && errno != ENOENT)
        return FALSE;

    g_autofree char *target = g_file_read_link(from, NULL);
    if (target)
        return symlinkat(target, dir, path_name(path)) == 0;
    autofd int in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    autofd int out = openat(dir, path_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            source.st_mode & 0700);
    return in >= 0 && out >= 0 && hash_stream(in, out, &hash);
}

gboolean
extras_copy(const char *checkout, const char *snapshot, const char *const *globs, GError **error)
{
    g_autoptr(GPtrArray) extras = list_extras(checkout, snapshot, globs, error);
    g_autofree char *marker = path_join(snapshot, MARKER);

    if (!extras || (access(marker, F_OK) == 0 && !remove_others(snapshot, extras, error)))
        return FALSE;
    if (extras->len == 0)
        return fs_remove_tree(AT_FDCWD, marker, error);
    if (!fs_write_private(marker, "", 0, error))
        return FALSE;

    autofd int root = open(snapshot, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_auto(Cursor) cursor = cursor_at(root);
    for (guint i = 0; i < extras->len; i++) {
        g_autofree char *from = path_join(checkout, extras->pdata[i]);
        if (!copy(from, &cursor, extras->pdata[i]))
            return fail_errno(error, ERROR_SYNC, "cannot copy %s", from);
    }
    return TRUE;
}
