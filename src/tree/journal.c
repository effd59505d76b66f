#include "tree/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "tree/path.h"

enum {
    FORMAT = 1,
    BATCH_SIZE = 256 * 1024,
    /* The file is written afresh once it holds this many records beyond twice the tree's. */
    SLACK = 10000,
};

struct Journal {
    char *path;
    Tree *tree;
    gsize records;
    gboolean torn; /* what is appended would not be read */
};

static void
put_entry(GByteArray *out, const Entry *entry)
{
    gboolean changed = !version_equal(entry->current, entry->synced);

    put_text(out, entry->path);
    put_number(out, changed << 1 | entry->racy);
    put_version(out, entry->synced);
    if (changed)
        put_version(out, entry->current);
    put_raw(out, &entry->stamp, sizeof entry->stamp);
}

static void
take_entry(Reader *reader, Tree *tree)
{
    const char *path = take_text(reader);
    guint64 flags = take_number(reader);
    Version synced = take_version(reader);
    Version current = flags & 2 ? take_version(reader) : synced;
    Stamp stamp;

    take_raw(reader, &stamp, sizeof stamp);
    if (reader->failed || !path_is_safe(path))
        return;
    Entry *entry = tree_ensure(tree, path);
    entry->current = synced;
    tree_set_synced(tree, entry, synced);
    g_hash_table_remove(tree->changed, entry);
    tree_set_current(tree, entry, current);
    tree_set_stamp(tree, entry, stamp, (gboolean)(flags & 1));
}

gsize
journal_parse(const guint8 *bytes, gsize size, Tree *tree, gsize *records)
{
    Reader file = { .next = bytes, .left = size };
    gsize whole = 0;

    while (reader_more(&file) && take_number(&file) == FORMAT) {
        Reader batch = { 0 };
        batch.next = take_blob(&file, &batch.left);
        if (!hash_equal(take_hash(&file), hash_bytes(batch.next, batch.left)))
            break;
        for (; reader_more(&batch); ++*records)
            take_entry(&batch, tree);
        whole = size - file.left;
    }
    tree_sweep(tree);
    return whole;
}

Journal *
journal_open(const char *path, Tree *tree)
{
    Journal *journal = g_new0(Journal, 1);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);

    journal->path = g_strdup(path);
    journal->tree = tree;
    if (file) {
        const guint8 *bytes = (const guint8 *)g_mapped_file_get_contents(file);
        gsize size = g_mapped_file_get_length(file);
        journal->torn = journal_parse(bytes, size, tree, &journal->records) < size;
    }
    return journal;
}

void
journal_free(Journal *journal)
{
    g_free(journal->path);
    g_free(journal);
}

/* Each batch is one write, so that those of two processes do not mix. */
static gboolean
write_entries(int fd, const GPtrArray *entries)
{
    g_autoptr(GByteArray) batch = g_byte_array_new();

    for (guint i = 0; i < entries->len; i++) {
        put_entry(batch, entries->pdata[i]);
        if (batch->len < BATCH_SIZE && i + 1 < entries->len)
            continue;
        g_autoptr(GByteArray) framed = g_byte_array_new();
        put_number(framed, FORMAT);
        put_blob(framed, batch->data, batch->len);
        put_hash(framed, hash_bytes(batch->data, batch->len));
        if (!fd_write_all(fd, framed->data, framed->len))
            return FALSE;
        g_byte_array_set_size(batch, 0);
    }
    return TRUE;
}

static gboolean
rewrite(Journal *journal)
{
    g_autofree char *temporary = g_strdup_printf("%s.%d", journal->path, (int)getpid());
    autofd int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();

    g_ptr_array_extend(sorted, journal->tree->entries, NULL, NULL);
    entries_sort(sorted);
    journal->records = sorted->len;
    if (fd >= 0 && write_entries(fd, sorted) && rename(temporary, journal->path) == 0)
        return TRUE;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return FALSE;
}

static gboolean
append(Journal *journal)
{
    autofd int fd = open(journal->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    journal->records += journal->tree->unsaved->len;
    return fd >= 0 && write_entries(fd, journal->tree->unsaved);
}

gboolean
journal_save(Journal *journal, GError **error)
{
    Tree *tree = journal->tree;
    gboolean bloated =
        journal->records + tree->unsaved->len > 2 * (gsize)tree->entries->len + SLACK;

    if (tree->unsaved->len == 0 && !journal->torn)
        return TRUE;
    journal->torn = !(journal->torn || bloated ? rewrite(journal) : append(journal));
    if (journal->torn)
        error_set_errno(error, ERROR_SYNC, "cannot write %s", journal->path);
    tree_sweep(tree);
    return !journal->torn;
}
