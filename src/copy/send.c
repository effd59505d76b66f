#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/platform.h"
#include "copy/copy.h"
#include "tree/parallel.h"
#include "tree/path.h"

enum {
    BATCH_BYTES = 1024 * 1024,
    READ_SLICE = 128,
};

typedef struct {
    RecordKind kind;
    char *path;
    guint mode;
    gint64 mtime;
    gsize size;
    char *content;
    int failure; /* an errno */
} Entry;

typedef struct {
    Copy *copy;
    GArray *pending; /* Entry: walked, and not yet read */
    gsize pending_bytes;
    GByteArray *records;
    guint unreadable;
} Sender;

typedef struct Ancestor {
    const struct stat *info;
    const struct Ancestor *parent;
} Ancestor;

static void
entry_clear(gpointer data)
{
    Entry *entry = data;

    g_free(entry->path);
    g_free(entry->content);
}

static void
leave_out(const Sender *sender, const char *path, const char *why)
{
    g_autofree char *text = g_strdup_printf("left out %s: %s", path, why);

    sender->copy->say(sender->copy->channel, text);
}

static void
leave_out_unreadable(Sender *sender, const char *path, int cause)
{
    leave_out(sender, path, g_strerror(cause));
    sender->unreadable++;
}

static int
open_file(const Sender *sender, const char *path)
{
    return open(path,
                O_RDONLY | O_NONBLOCK | O_CLOEXEC | (sender->copy->follow_links ? 0 : O_NOFOLLOW));
}

static void
read_small_file(const Sender *sender, Entry *entry)
{
    autofd int file = open_file(sender, entry->path);

    entry->content = g_malloc(entry->size + 1);
    gssize got = file < 0 ? -1 : fd_read_full(file, entry->content, entry->size + 1);
    if (got < 0)
        entry->failure = errno;
    else if ((gsize)got > entry->size)
        entry->kind = RECORD_STREAM; /* it has grown, or does not tell its size, as in /proc */
    else
        entry->size = got;
}

static gboolean
read_slice(gpointer data, guint from, guint to, G_GNUC_UNUSED GError **error)
{
    const Sender *sender = data;

    for (guint i = from; i < to; i++) {
        Entry *entry = &g_array_index(sender->pending, Entry, i);
        if (entry->kind == RECORD_FILE)
            read_small_file(sender, entry);
    }
    return TRUE;
}

static void
put_record(const Sender *sender, const Entry *entry)
{
    gsize size = entry->kind == RECORD_STREAM ? 0 : entry->size;

    put_number(sender->records, entry->kind);
    put_text(sender->records, path_name(entry->path));
    put_number(sender->records, entry->mode);
    put_number(sender->records, entry->mtime);
    put_blob(sender->records, entry->content ?: "", size);
    g_atomic_pointer_add(&sender->copy->files, entry->kind >= RECORD_FILE);
    g_atomic_pointer_add(&sender->copy->bytes, size);
}

static gboolean
send_records(const Sender *sender, GError **error)
{
    return channel_flush(sender->copy->channel, MESSAGE_FILES, sender->records, 0, error);
}

static gboolean
stream_file(Sender *sender, const Entry *entry, GError **error)
{
    autofd int file = open_file(sender, entry->path);

    if (file < 0) {
        leave_out_unreadable(sender, entry->path, errno);
        return TRUE;
    }
    put_record(sender, entry);
    if (!send_records(sender, error))
        return FALSE;

    g_autoptr(GByteArray) piece = g_byte_array_sized_new(MESSAGE_BULK);
    do {
        g_byte_array_set_size(piece, MESSAGE_BULK);
        gssize got = fd_read_full(file, piece->data, piece->len);
        if (got < 0)
            return fail_errno(error, ERROR_FAILED, "cannot read %s", entry->path);
        if (!channel_send(sender->copy->channel, MESSAGE_DATA, g_byte_array_set_size(piece, got),
                          error))
            return FALSE;
        g_atomic_pointer_add(&sender->copy->bytes, got);
    } while (piece->len > 0);
    return TRUE;
}

static gboolean
send_pending(Sender *sender, GError **error)
{
    parallel_for(sender->pending->len, READ_SLICE, read_slice, sender, NULL);
    for (guint i = 0; i < sender->pending->len; i++) {
        const Entry *entry = &g_array_index(sender->pending, Entry, i);

        if (entry->failure)
            leave_out_unreadable(sender, entry->path, entry->failure);
        else if (entry->kind != RECORD_STREAM)
            put_record(sender, entry);
        else if (!stream_file(sender, entry, error))
            return FALSE;
    }
    g_array_set_size(sender->pending, 0);
    sender->pending_bytes = 0;
    return send_records(sender, error);
}

static gboolean
add_entry(Sender *sender, RecordKind kind, const char *path, const struct stat *info,
          GError **error)
{
    Entry entry = { kind, g_strdup(path), info->st_mode & COPY_MODE_BITS, platform_mtime(info) };

    if (kind == RECORD_FILE)
        entry.size = info->st_size;
    else if (kind == RECORD_LINK && (entry.content = g_file_read_link(path, NULL)))
        entry.size = strlen(entry.content);
    else if (kind == RECORD_LINK)
        entry.failure = ENOENT;
    g_array_append_val(sender->pending, entry);
    sender->pending_bytes += entry.size;
    return (sender->pending->len < COPY_BATCH_RECORDS && sender->pending_bytes < BATCH_BYTES) ||
           send_pending(sender, error);
}

static gboolean
is_among(const struct stat *info, const Ancestor *ancestor)
{
    for (; ancestor; ancestor = ancestor->parent) {
        if (ancestor->info->st_ino == info->st_ino && ancestor->info->st_dev == info->st_dev)
            return TRUE;
    }
    return FALSE;
}

static gboolean walk(Sender *sender, const char *path, const struct stat *info,
                     const Ancestor *above, GError **error);

static int
stat_flags(const Copy *copy)
{
    return copy->follow_links ? 0 : AT_SYMLINK_NOFOLLOW;
}

static gboolean
walk_directory(Sender *sender, const char *path, const Ancestor *self, GError **error)
{
    autofd int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = directory < 0 ? NULL : fs_list(directory, ".");

    if (!names) {
        leave_out_unreadable(sender, path, errno);
        return TRUE;
    }
    if (!add_entry(sender, RECORD_ENTER, path, self->info, error))
        return FALSE;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        struct stat info;

        if (fstatat(directory, names->pdata[i], &info, stat_flags(sender->copy)) < 0)
            leave_out_unreadable(sender, child, errno);
        else if (!walk(sender, child, &info, self, error))
            return FALSE;
    }
    return add_entry(sender, RECORD_LEAVE, path, self->info, error);
}

static gboolean
walk(Sender *sender, const char *path, const struct stat *info, const Ancestor *above,
     GError **error)
{
    if (S_ISREG(info->st_mode))
        return add_entry(sender, info->st_size > MESSAGE_BULK ? RECORD_STREAM : RECORD_FILE, path,
                         info, error);
    if (S_ISLNK(info->st_mode))
        return add_entry(sender, RECORD_LINK, path, info, error);
    if (!S_ISDIR(info->st_mode)) {
        leave_out(sender, path, "it is a socket, a pipe or a device");
        sender->unreadable += !above;
    } else if (is_among(info, above)) {
        leave_out_unreadable(sender, path, ELOOP);
    } else {
        return walk_directory(sender, path, &(Ancestor){ info, above }, error);
    }
    return TRUE;
}

gboolean
copy_send(Copy *copy, GError **error)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GByteArray) records = g_byte_array_new();
    g_autoptr(Fields) end = fields_new();
    Sender sender = { .copy = copy, .pending = pending, .records = records };
    struct stat info;

    g_array_set_clear_func(pending, entry_clear);
    if (fstatat(AT_FDCWD, copy->source, &info, stat_flags(copy)) < 0)
        return fail_errno(error, ERROR_FAILED, "cannot copy %s%s", copy->source,
                          strchr(copy->source, '*') ? " (a name, not a pattern)" : "");
    if (!walk(&sender, copy->source, &info, NULL, error) || !send_pending(&sender, error))
        return FALSE;
    fields_add_number(end, "unreadable", sender.unreadable);
    return channel_send(copy->channel, MESSAGE_END, end, error);
}
