#include "run/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/fs.h"
#include "base/process.h"
#include "base/text.h"
#include "run/output.h"
#include "tree/cursor.h"
#include "tree/path.h"

struct Archive {
    char *root, *shelf, *path;
    char *stage; /* holds files/, and the archive until it is whole */
    int files;
    Cursor cursor;
    GString *members; /* each ends with a NUL */
};

Archive *
archive_new(const char *root, const char *shelf, const char *name)
{
    Archive *archive = g_new0(Archive, 1);

    archive->root = g_strdup(root);
    archive->shelf = path_join(".crabbox", shelf);
    archive->path = g_build_filename(root, archive->shelf, name, NULL);
    archive->files = -1;
    archive->members = g_string_new("");
    return archive;
}

void
archive_free(Archive *archive)
{
    if (archive->files >= 0) {
        cursor_clear(&archive->cursor);
        fd_close(&archive->files);
        fs_remove_tree(AT_FDCWD, archive->stage, NULL);
    }
    g_string_free(archive->members, TRUE);
    g_free(archive->root);
    g_free(archive->shelf);
    g_free(archive->path);
    g_free(archive->stage);
    g_free(archive);
}

static gboolean
open_stage(Archive *archive, GError **error)
{
    g_autofree char *name = text_random_id(".incoming-", 8);
    g_autofree char *inside = g_build_filename(archive->shelf, name, "files", "any", NULL);

    archive->stage = g_build_filename(archive->root, archive->shelf, name, NULL);
    archive->files = output_directory(archive->root, inside, error);
    if (archive->files < 0)
        return FALSE;
    archive->cursor = cursor_at(archive->files);

    /* So that `git add -A` does not commit the archives. */
    autofd int ignore =
        openat(archive->files, "../../.gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (ignore >= 0)
        fd_write_all(ignore, "*\n", 2);
    return TRUE;
}

int
archive_add(Archive *archive, const char *member, gboolean executable, GError **error)
{
    if (!path_is_safe(member)) {
        error_set(error, ERROR_REMOTE, "the box sent a file with the unsafe name %s", member);
        return -1;
    }
    if (archive->files < 0 && !open_stage(archive, error))
        return -1;

    int parent = cursor_make_parent(&archive->cursor, member);
    int fd = parent < 0 ? -1
                        : openat(parent, path_name(member), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 executable ? 0755 : 0644);
    if (fd < 0)
        error_set_errno(error, ERROR_FAILED, "cannot add %s to %s", member, archive->path);
    else
        g_string_append_len(archive->members, member, (gssize)strlen(member) + 1);
    return fd;
}

gboolean
archive_is_empty(const Archive *archive)
{
    return archive->members->len == 0;
}

gboolean
archive_pack(Archive *archive, gint64 *bytes, GError **error)
{
    g_autofree char *files = path_join(archive->stage, "files");
    g_autofree char *packed = path_join(archive->stage, "packed");
    const char *member = archive->path + strlen(archive->root);
    /* gzip's default level takes three times as long, for a tenth less. */
    Spawn tar = {
        .argv = ARGV("tar", "-c", "--use-compress-program", "gzip -1", "-f", packed, "--null", "-T",
                     "-"),
        .directory = files,
    };
    g_auto(Capture) said = { .input = archive->members->str, .input_size = archive->members->len };
    struct stat info;

    if (!process_run(&tar, &said, error))
        return FALSE;
    if (said.status != 0)
        return fail(error, ERROR_FAILED, "cannot pack %s: %s", archive->path,
                    g_strstrip(said.err->str));

    autofd int directory = output_directory(archive->root, member + (*member == '/'), error);
    if (directory < 0)
        return FALSE;
    if (chmod(packed, 0600) < 0 || stat(packed, &info) < 0 ||
        renameat(AT_FDCWD, packed, directory, path_name(archive->path)) < 0)
        return fail_errno(error, ERROR_FAILED, "cannot write %s", archive->path);
    *bytes = info.st_size;
    return TRUE;
}

const char *
archive_path(const Archive *archive)
{
    return archive->path;
}
