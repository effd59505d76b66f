#include "init/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "tree/path.h"

static void
target_free(gpointer data)
{
    Target *target = data;

    if (target->staged)
        unlink(target->staged);
    g_free(target->staged);
    g_free(target->name);
    g_free(target->path);
    g_free(target->text);
    g_free(target);
}

GPtrArray *
targets_new(void)
{
    return g_ptr_array_new_with_free_func(target_free);
}

char *
target_name(const char *root, const char *given)
{
    g_autofree char *path = g_canonicalize_filename(given, root);

    if (!path_is_within(path, root))
        return NULL;
    const char *name = path + strlen(root);
    name += *name == '/';
    return *name && path_is_safe(name) ? g_strdup(name) : NULL;
}

/* realpath(3) for a path whose last parts need not exist. NULL with errno set, also where a link
 * leads nowhere. */
static char *
resolve(const char *path)
{
    g_autofree char *existing = g_strdup(path);
    struct stat info;

    while (lstat(existing, &info) < 0) {
        char *slash = strrchr(existing, '/');
        if (errno != ENOENT || !slash)
            return NULL;
        *slash = '\0';
    }
    g_autofree char *real = realpath(existing, NULL);
    return real ? g_strconcat(real, path + strlen(existing), NULL) : NULL;
}

gboolean
targets_add(GPtrArray *targets, const char *root, const char *given, const char *text,
            GError **error)
{
    g_autofree char *name = target_name(root, given);
    g_autofree char *spelled = name ? path_join(root, name) : NULL;
    g_autofree char *path = name ? resolve(spelled) : NULL;

    if (name && !path)
        return fail_errno(error, ERROR_USAGE, "cannot follow the path %s", given);

    g_autofree char *real_name = path ? target_name(root, path) : NULL;
    if (!real_name)
        return fail(error, ERROR_USAGE, "'%s' does not lead to a file in the working tree of %s",
                    given, root);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_USAGE, "%s is a directory; name a file", given);
    for (guint i = 0; i < targets->len; i++) {
        const Target *other = targets->pdata[i];
        if (g_str_equal(other->path, path) && g_str_equal(other->text, text))
            return TRUE;
        if (path_is_within(path, other->path) || path_is_within(other->path, path))
            return fail(error, ERROR_USAGE, "%s and %s collide; give each file a path of its own",
                        other->name, name);
    }

    Target target = { g_steal_pointer(&name), g_steal_pointer(&path), g_strdup(text) };
    g_ptr_array_add(targets, g_memdup2(&target, sizeof target));
    return TRUE;
}

gboolean
targets_check_new(const GPtrArray *targets, GError **error)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new();

    for (guint i = 0; i < targets->len; i++) {
        const Target *target = targets->pdata[i];
        if (g_file_test(target->path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(taken, target->name);
    }
    g_autofree char *names = path_list_brief(taken);
    return taken->len == 0 || fail(error, ERROR_USAGE,
                                   "%s already exist%s, so nothing was written; --force overwrites",
                                   names, taken->len == 1 ? "s" : "");
}

static gboolean
stage(Target *target)
{
    g_autofree char *directory = g_path_get_dirname(target->path);
    g_autofree char *staged = path_join(directory, ".crabbox-XXXXXX");

    if (g_mkdir_with_parents(directory, 0777) < 0)
        return FALSE;
    autofd int fd = g_mkstemp_full(staged, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return FALSE;
    target->staged = g_steal_pointer(&staged);
    return fd_write_all(fd, target->text, strlen(target->text));
}

gboolean
targets_write(GPtrArray *targets, GError **error)
{
    for (guint i = 0; i < targets->len; i++) {
        Target *target = targets->pdata[i];
        if (!stage(target))
            return fail_errno(error, ERROR_USAGE, "cannot write %s", target->path);
    }
    for (guint i = 0; i < targets->len; i++) {
        Target *target = targets->pdata[i];
        if (rename(target->staged, target->path) < 0)
            return fail_errno(error, ERROR_USAGE, "cannot write %s", target->path);
        g_clear_pointer(&target->staged, g_free);
    }
    return TRUE;
}
