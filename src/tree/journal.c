#include "tree/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"

enum {
    FORMAT = 1,
    BATCH_SIZE = 256 * 1024,
    /* The file is written afresh once it holds this many records beyond three times the tree's. */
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
visit_batch(Reader *reader, JournalVisitor visit, gpointer data)
{
    while (reader_more(reader)) {
        const char *path = take_text(reader);
        guint64 flags = take_number(reader);
        Entry record = { .racy = flags & 1, .synced = take_version(reader) };

        record.current = flags & 2 ? take_version(reader) : record.synced;
        take_raw(reader, &record.stamp, sizeof record.stamp);
        if (!reader->failed)
            visit(path, &record, data);
    }
}

gboolean
journal_visit(const char *path, JournalVisitor visit, gpointer data)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, NULL);
    Reader file = { 0 };

    if (mapped) {
        file.next = (const guint8 *)g_mapped_file_get_contents(mapped);
        file.left = g_mapped_file_get_length(mapped);
    }
    while (reader_more(&file)) {
        gboolean known = take_number(&file) == FORMAT;
        Reader batch = { 0 };

        batch.next = take_blob(&file, &batch.left);
        if (!known || !hash_equal(take_hash(&file), hash_bytes(batch.next, batch.left)))
            return FALSE;
        visit_batch(&batch, visit, data);
    }
    return TRUE;
}

static void
load_record(const char *path, const Entry *record, gpointer data)
{
    Journal *journal = data;
    Entry *entry = tree_ensure(journal->tree, path);

    /* Set first, so that the usual entry never passes through the set of changed ones. */
    entry->current = record->current;
    tree_set_synced(journal->tree, entry, record->synced);
    tree_set_current(journal->tree, entry, record->current);
    tree_set_stamp(journal->tree, entry, record->stamp, record->racy);
    journal->records++;
}

Journal *
journal_open(const char *path, Tree *tree)
{
    Journal *journal = g_new0(Journal, 1);

    journal->path = g_strdup(path);
    journal->tree = tree;
    journal->torn = !journal_visit(path, load_record, journal);
    tree_sweep(tree);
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
journal_write(Journal *journal)
{
    Tree *tree = journal->tree;
    gboolean bloated =
        journal->records + tree->unsaved->len > 3 * (gsize)tree->entries->len + SLACK;

    if (tree->unsaved->len == 0 && !journal->torn)
        return TRUE;
    journal->torn = !(journal->torn || bloated ? rewrite(journal) : append(journal));
    tree_mark_saved(tree);
    return !journal->torn;
}
