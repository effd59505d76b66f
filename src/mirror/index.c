/* The list itself, and the differences between two. index_file.c has the file format. */
#include "mirror/index.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/error.h"
#include "mirror/digest.h"

Index *
index_new(gsize oid_size)
{
    Index *index = g_atomic_rc_box_new0(Index);

    index->oid_size = oid_size;
    index->held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    index->copies = g_string_chunk_new(4096);
    return index;
}

Index *
index_ref(Index *index)
{
    return g_atomic_rc_box_acquire(index);
}

static void
index_clear(gpointer data)
{
    Index *index = data;

    g_free(index->entries);
    g_ptr_array_unref(index->held);
    g_string_chunk_free(index->copies);
}

void
index_unref(Index *index)
{
    g_atomic_rc_box_release_full(index, index_clear);
}

static const guint8 *
copy_oid(Index *index, const Oid *oid)
{
    return (const guint8 *)g_string_chunk_insert_len(index->copies, (const char *)oid->bytes,
                                                     (gssize)index->oid_size);
}

static void
take_entries(Index *index, GArray *entries)
{
    index->entries = g_array_steal(entries, &index->count);
}

Index *
index_of_commit(const Git *git, const char *commit, gsize oid_size, GError **error)
{
    g_autoptr(Index) index = index_new(oid_size);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(IndexEntry));
    g_auto(Capture) listing = { 0 };

    if (!commit)
        return g_steal_pointer(&index);
    if (!git_check(git, ARGV("ls-tree", "-r", "-z", "--full-tree", commit), &listing, error))
        return NULL;

    /* Each record is "MODE TYPE OID\tPATH". */
    const char *end = listing.out->str + listing.out->len;
    for (const char *record = listing.out->str; record < end; record += strlen(record) + 1) {
        const char *tab = strchr(record, '\t');
        Oid oid;
        if (!tab || (gsize)(tab - record) < 2 * oid_size ||
            !oid_parse(tab - 2 * oid_size, oid_size, &oid)) {
            fail_malformed(error, "listing of a git tree");
            return NULL;
        }
        IndexEntry entry = {
            .path = g_string_chunk_insert(index->copies, tab + 1),
            .oid = copy_oid(index, &oid),
            .mode = (guint32)strtoul(record, NULL, 8),
        };
        g_array_append_val(entries, entry);
    }
    take_entries(index, entries);
    return g_steal_pointer(&index);
}

char *
index_digest(const Index *index)
{
    Hash sum = { 0 };

    for (gsize i = 0; i < index->count; i++) {
        const IndexEntry *entry = &index->entries[i];
        guint64 kind = (guint64)entry->mode << 32 | (entry->flags & INDEX_SHARED_FLAGS);
        guint64 seed = XXH3_64bits_withSeed(entry->oid, index->oid_size, kind);
        XXH128_hash_t hash = XXH3_128bits_withSeed(entry->path, strlen(entry->path), seed);
        sum = hash_add(sum, (Hash){ hash.low64, hash.high64 });
    }
    return digest_text(sum);
}

static int
compare_places(const IndexEntry *a, const IndexEntry *b)
{
    int order = a->path == b->path ? 0 : strcmp(a->path, b->path);

    return order ? order : (int)(a->flags & INDEX_STAGE) - (int)(b->flags & INDEX_STAGE);
}

const IndexEntry *
index_seek(const Index *index, gsize *cursor, const IndexEntry *entry)
{
    for (; *cursor < index->count; ++*cursor) {
        int order = compare_places(&index->entries[*cursor], entry);
        if (order == 0)
            return &index->entries[(*cursor)++];
        if (order > 0)
            break;
    }
    return NULL;
}

gboolean
index_entries_equal(const IndexEntry *a, const IndexEntry *b)
{
    return a && b && a->mode == b->mode && !((a->flags ^ b->flags) & INDEX_SHARED_FLAGS) &&
           oid_equal(a->oid, b->oid);
}

gboolean
index_entry_has_file(const IndexEntry *entry)
{
    return entry->mode != MODE_GITLINK &&
           !(entry->flags & (INDEX_STAGE | INDEX_INTENT_TO_ADD | INDEX_SKIP_WORKTREE));
}

/* A delta is a series of steps: how many entries of the base to keep, how many to drop after
 * them, and a new entry. The last step has an empty path in place of the entry. */
GByteArray *
index_delta(const Index *base, const Index *index)
{
    GByteArray *delta = g_byte_array_new();
    gsize cursor = 0;
    gsize run_start = 0;
    gsize run_end = 0;

    for (gsize i = 0; i < index->count; i++) {
        const IndexEntry *entry = &index->entries[i];
        if (index_entries_equal(index_seek(base, &cursor, entry), entry) && cursor == run_end + 1) {
            run_end = cursor;
            continue;
        }
        put_number(delta, run_end - run_start);
        put_number(delta, cursor - run_end);
        put_text(delta, entry->path);
        put_number(delta, entry->mode);
        put_number(delta, entry->flags & INDEX_SHARED_FLAGS);
        put_raw(delta, entry->oid, index->oid_size);
        run_start = run_end = cursor;
    }
    put_number(delta, run_end - run_start);
    put_number(delta, base->count - run_end);
    put_text(delta, "");
    return delta;
}

static IndexEntry
take_entry(Index *index, Reader *delta, const char *path)
{
    IndexEntry entry = { .path = g_string_chunk_insert(index->copies, path) };
    Oid oid = { 0 };

    entry.mode = (guint32)take_number(delta);
    entry.flags = take_number(delta) & INDEX_SHARED_FLAGS;
    take_raw(delta, oid.bytes, index->oid_size);
    entry.oid = copy_oid(index, &oid);
    return entry;
}

Index *
index_apply(const Index *base, Reader delta, GError **error)
{
    g_autoptr(Index) index = index_new(base->oid_size);
    g_autoptr(GArray) entries =
        g_array_sized_new(FALSE, FALSE, sizeof(IndexEntry), (guint)base->count + 16);
    Index *kept = index_ref((Index *)base);

    g_ptr_array_add(index->held,
                    g_bytes_new_with_free_func(kept, 1, (GDestroyNotify)index_unref, kept));
    for (gsize cursor = 0;;) {
        guint64 keep = take_number(&delta);
        guint64 drop = take_number(&delta);
        const char *path = take_text(&delta);
        if (delta.failed || keep > base->count - cursor || drop > base->count - cursor - keep) {
            fail_malformed(error, "change to the git index");
            return NULL;
        }
        if (keep)
            g_array_append_vals(entries, &base->entries[cursor], (guint)keep);
        cursor += keep + drop;
        if (!*path)
            break;
        IndexEntry entry = take_entry(index, &delta, path);
        g_array_append_val(entries, entry);
    }
    take_entries(index, entries);
    return g_steal_pointer(&index);
}
