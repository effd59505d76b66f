/* The index's file format: versions 2 to 4 are read, 2 and 3 are written. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/platform.h"
#include "mirror/index.h"

enum {
    HEADER_SIZE = 12,
    /* An entry starts with ten 32-bit words. */
    STAT_MTIME = 8,
    STAT_MTIME_NANOSECONDS = 12,
    STAT_MODE = 24,
    STAT_FILE_SIZE = 36,
    STAT_SIZE = 40,

    FLAG_ASSUME_VALID = 0x8000,
    FLAG_EXTENDED = 0x4000,
    FLAG_STAGE_SHIFT = 12,
    FLAG_LENGTH = 0xfff,
    EXTENDED_SKIP_WORKTREE = 0x4000,
    EXTENDED_INTENT_TO_ADD = 0x2000,

    PATH_LIMIT = 64 * 1024,
    WRITE_SIZE = 128 * 1024,
    NANOSECONDS = 1000000000,
};

static guint32
get32(const guint8 *at)
{
    return (guint32)at[0] << 24 | (guint32)at[1] << 16 | (guint32)at[2] << 8 | at[3];
}

static guint32
get16(const guint8 *at)
{
    return (guint32)at[0] << 8 | at[1];
}

static void
set32(guint8 *at, guint32 number)
{
    guint32 big = GUINT32_TO_BE(number);

    memcpy(at, &big, sizeof big);
}

/* Passes over @size bytes and returns where they start, or NULL if there are fewer. */
static const guint8 *
skip(Reader *reader, gsize size)
{
    const guint8 *start = reader->next;

    if (size > reader->left)
        return NULL;
    reader->next += size;
    reader->left -= size;
    return start;
}

static const char *
skip_text(Reader *reader)
{
    const guint8 *end = memchr(reader->next, '\0', reader->left);

    return end ? (const char *)skip(reader, (gsize)(end - reader->next) + 1) : NULL;
}

/* Version 4 stores how much to cut off the previous path, and what to append. */
static const char *
parse_shortened_path(Index *index, Reader *reader, GString *previous)
{
    const guint8 *byte = skip(reader, 1);
    gsize cut = byte ? *byte & 0x7f : 0;

    while (byte && *byte & 0x80 && cut <= previous->len) {
        byte = skip(reader, 1);
        cut = byte ? (cut + 1) << 7 | (*byte & 0x7f) : 0;
    }
    const char *rest = byte && cut <= previous->len ? skip_text(reader) : NULL;
    if (!rest)
        return NULL;
    g_string_append(g_string_truncate(previous, previous->len - cut), rest);
    return previous->len < PATH_LIMIT ? g_string_chunk_insert(index->copies, previous->str) : NULL;
}

/* @previous is NULL below version 4. */
static gboolean
parse_entry(Index *index, Reader *reader, GString *previous, IndexEntry *entry)
{
    const guint8 *start = skip(reader, STAT_SIZE + index->oid_size + 2);
    if (!start)
        return FALSE;
    guint32 flags = get16(start + STAT_SIZE + index->oid_size);
    const guint8 *more = flags & FLAG_EXTENDED ? skip(reader, 2) : (const guint8 *)"\0";
    if (!more)
        return FALSE;

    *entry = (IndexEntry){
        .path = previous ? parse_shortened_path(index, reader, previous) : skip_text(reader),
        .oid = start + STAT_SIZE,
        .stat = start,
        .mode = get32(start + STAT_MODE),
        .flags = (flags >> FLAG_STAGE_SHIFT & INDEX_STAGE) |
                 (flags & FLAG_ASSUME_VALID ? INDEX_ASSUME_UNCHANGED : 0) |
                 (get16(more) & EXTENDED_SKIP_WORKTREE ? INDEX_SKIP_WORKTREE : 0) |
                 (get16(more) & EXTENDED_INTENT_TO_ADD ? INDEX_INTENT_TO_ADD : 0),
    };
    return entry->path && (previous || skip(reader, (8 - (gsize)(reader->next - start) % 8) % 8));
}

/* An extension that changes what the entries mean has a name in lower case. */
static gboolean
has_required_extension(Reader *reader)
{
    for (const guint8 *header = skip(reader, 8); header; header = skip(reader, 8)) {
        if (!g_ascii_isupper(header[0]) || !skip(reader, get32(header + 4)))
            return TRUE;
    }
    return FALSE;
}

static gboolean
parse(Index *index, Reader *reader)
{
    const guint8 *header = skip(reader, HEADER_SIZE);
    if (!header || memcmp(header, "DIRC", 4) != 0 || reader->left < index->oid_size)
        return FALSE;
    reader->left -= index->oid_size;

    guint32 version = get32(header + 4);
    gsize count = get32(header + 8);
    if (version < 2 || version > 4 || count > reader->left / STAT_SIZE)
        return FALSE;

    g_autoptr(GString) previous = version == 4 ? g_string_new(NULL) : NULL;
    index->entries = g_new(IndexEntry, count);
    for (; index->count < count; index->count++) {
        if (!parse_entry(index, reader, previous, &index->entries[index->count]))
            return FALSE;
    }
    index->partial = has_required_extension(reader);
    return TRUE;
}

Index *
index_parse(GBytes *bytes, gsize oid_size, GError **error)
{
    g_autoptr(Index) index = index_new(oid_size);
    Reader reader = { .next = g_bytes_get_data(bytes, NULL), .left = g_bytes_get_size(bytes) };

    g_ptr_array_add(index->held, g_bytes_ref(bytes));
    if (parse(index, &reader))
        return g_steal_pointer(&index);
    error_set(error, ERROR_SYNC, "not a git index of version 2, 3 or 4");
    return NULL;
}

Index *
index_read(const char *path, gsize oid_size, GError **error)
{
    autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;

    if (fd < 0 && errno == ENOENT)
        return index_new(oid_size);
    if (fd < 0 || fstat(fd, &info) != 0) {
        error_set_errno(error, ERROR_SYNC, "cannot read %s", path);
        return NULL;
    }

    gpointer data = g_malloc((gsize)info.st_size);
    gssize size = fd_read_full(fd, data, (gsize)info.st_size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, (gsize)MAX(size, 0));
    Index *index = index_parse(bytes, oid_size, error);
    if (index)
        index->written = info.st_mtime;
    else
        g_prefix_error(error, "%s: ", path);
    return index;
}

static guint32
extended_flags(const IndexEntry *entry)
{
    return (entry->flags & INDEX_SKIP_WORKTREE ? EXTENDED_SKIP_WORKTREE : 0) |
           (entry->flags & INDEX_INTENT_TO_ADD ? EXTENDED_INTENT_TO_ADD : 0);
}

static void
append_entry(GByteArray *out, const IndexEntry *entry, gsize oid_size)
{
    gsize length = strlen(entry->path);
    guint32 extended = extended_flags(entry);
    guint32 flags = (entry->flags & INDEX_STAGE) << FLAG_STAGE_SHIFT | MIN(length, FLAG_LENGTH) |
                    (entry->flags & INDEX_ASSUME_UNCHANGED ? FLAG_ASSUME_VALID : 0) |
                    (extended ? FLAG_EXTENDED : 0);
    gsize path_offset = STAT_SIZE + oid_size + (extended ? 4 : 2);
    gsize size = (path_offset + length + 8) & ~(gsize)7;

    g_byte_array_set_size(out, out->len + (guint)size);
    guint8 *at = memset(out->data + out->len - size, 0, size);
    if (entry->stat)
        memcpy(at, entry->stat, STAT_SIZE);
    set32(at + STAT_MODE, entry->mode);
    memcpy(at + STAT_SIZE, entry->oid, oid_size);
    set32(at + STAT_SIZE + oid_size, flags << 16 | extended);
    memcpy(at + path_offset, entry->path, length + 1);
}

static gboolean
flush(int fd, GByteArray *out, GChecksum *checksum)
{
    gsize size = out->len;

    g_checksum_update(checksum, out->data, (gssize)size);
    gboolean written = fd_write_all(fd, out->data, size);
    g_byte_array_set_size(out, 0);
    return written;
}

static gboolean
write_entries(const Index *index, int fd)
{
    g_autoptr(GChecksum) checksum = oid_checksum_new(index->oid_size);
    g_autoptr(GByteArray) out = g_byte_array_sized_new(2 * WRITE_SIZE);
    guint8 header[HEADER_SIZE] = { 'D', 'I', 'R', 'C' };
    guint32 extended = 0;

    for (gsize i = 0; i < index->count; i++)
        extended |= extended_flags(&index->entries[i]);
    set32(header + 4, extended ? 3 : 2);
    set32(header + 8, (guint32)index->count);
    g_byte_array_append(out, header, sizeof header);

    for (gsize i = 0; i < index->count; i++) {
        append_entry(out, &index->entries[i], index->oid_size);
        if (out->len >= WRITE_SIZE && !flush(fd, out, checksum))
            return FALSE;
    }
    if (!flush(fd, out, checksum))
        return FALSE;
    /* Git checks this sum only in fsck, but libgit2 and JGit refuse an index without it. */
    Oid sum = oid_checksum_finish(checksum);
    return fd_write_all(fd, sum.bytes, index->oid_size);
}

gboolean
index_write(const Index *index, const char *path, GError **error)
{
    unlink(path);
    autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    return (fd >= 0 && write_entries(index, fd)) ||
           fail_errno(error, ERROR_SYNC, "cannot write %s", path);
}

void
index_set_stat(Index *index, IndexEntry *entry, const struct stat *info)
{
    const guint32 words[] = {
        (guint32)info->st_ctime,
        (guint32)(platform_ctime(info) % NANOSECONDS),
        (guint32)info->st_mtime,
        (guint32)(platform_mtime(info) % NANOSECONDS),
        (guint32)info->st_dev,
        (guint32)info->st_ino,
        entry->mode,
        info->st_uid,
        info->st_gid,
        (guint32)info->st_size,
    };
    guint8 data[STAT_SIZE];

    for (gsize i = 0; i < G_N_ELEMENTS(words); i++)
        set32(data + 4 * i, words[i]);
    entry->stat =
        (const guint8 *)g_string_chunk_insert_len(index->copies, (const char *)data, STAT_SIZE);
}

gboolean
index_stat_matches(const IndexEntry *entry, const struct stat *info)
{
    return entry->stat && get32(entry->stat + STAT_FILE_SIZE) == (guint32)info->st_size &&
           get32(entry->stat + STAT_MTIME) == (guint32)info->st_mtime &&
           get32(entry->stat + STAT_MTIME_NANOSECONDS) == platform_mtime(info) % NANOSECONDS;
}

gboolean
index_stat_is_racy(const Index *index, const IndexEntry *entry)
{
    return entry->stat && get32(entry->stat + STAT_MTIME) >= index->written;
}
