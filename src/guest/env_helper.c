#include "guest/env_helper.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "tree/cursor.h"

static gboolean
replace(int directory, const char *name, const char *text, mode_t mode)
{
    g_autofree char *temporary = text_random_id(".new-", 8);
    autofd int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd >= 0 && fd_write_all(fd, text, strlen(text)) &&
           renameat(directory, temporary, directory, name) == 0;
}

gboolean
env_helper_write(const Workspace *workspace, const Fields *request, GError **error)
{
    const char *name = fields_get(request, "env_helper");

    if (!name)
        return TRUE;
    if (strchr(name, '/'))
        return fail_malformed(error, "name of a helper");

    autofd int root = open(workspace->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_auto(Cursor) cursor = cursor_at(root);
    int directory = cursor_make_parent(&cursor, ENV_HELPER_DIRECTORY "/any");
    return (directory >= 0 && fchmod(directory, 0700) == 0 &&
            replace(directory, ".gitignore", "*\n", 0600) &&
            replace(directory, name, fields_get(request, "env_helper_text") ?: "", 0700)) ||
           fail_errno(error, ERROR_REMOTE, "cannot write " ENV_HELPER_DIRECTORY "/%s on the box",
                      name);
}
