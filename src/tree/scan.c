#include "tree/scan.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "tree/parallel.h"
#include "tree/path.h"

enum {
    STAT_SLICE = 1024,
    HASH_SLICE = 64,
};

typedef struct {
    Tree *tree;
    int root;
    const GPtrArray *entries;
    gboolean strict;
    GMutex lock; /* over the tree's tables; each entry belongs to one thread */
} Scan;

gboolean
fail_unreadable(GError **error, const char *path)
{
    const char *reason = strerror(errno);
    g_autofree char *name = text_printable(path);

    return fail(error, ERROR_SYNC, "cannot read %s: %s; make it readable, or exclude it", name,
                reason);
}

static void
describe(Sample *sample, const struct stat *info)
{
    sample->version = (Version){ .kind = kind_of(info) };
    sample->stamp = stamp_of(info);
    sample->racy = stamp_is_racy(&sample->stamp);
}

static gboolean
sample_link(Cursor *cursor, const char *path, Sample *sample, GByteArray *content)
{
    char target[PATH_MAX];
    struct stat info;

    if (!cursor_stat(cursor, path, &info))
        return errno_means_absent();
    describe(sample, &info);
    gssize length = readlinkat(cursor_parent(cursor, path), path_name(path), target, sizeof target);
    if (length < 0) {
        sample->version.kind = KIND_NONE;
        return errno_means_absent() || errno == EINVAL;
    }
    sample->version.hash = hash_bytes(target, length);
    if (content)
        put_raw(content, target, length);
    return TRUE;
}

gboolean
sample_open(Cursor *cursor, const char *path, Sample *sample, GByteArray *content)
{
    autofd int fd = cursor_open(cursor, path);
    struct stat info;

    *sample = (Sample){ .fd = -1 };
    if (fd < 0 && errno == ELOOP)
        return sample_link(cursor, path, sample, content);
    if (fd < 0 || fstat(fd, &info) < 0)
        return errno_means_absent() || errno == ENXIO;
    describe(sample, &info);
    if (sample->version.kind != KIND_NONE)
        sample->fd = g_steal_fd(&fd);
    return TRUE;
}

gboolean
sample_hash(Cursor *cursor, const char *path, Sample *sample)
{
    if (!sample_open(cursor, path, sample, NULL))
        return FALSE;

    autofd int fd = g_steal_fd(&sample->fd);
    return fd < 0 || hash_stream(fd, -1, &sample->version.hash);
}

gboolean
sample_read(Cursor *cursor, const char *path, Sample *sample, GByteArray *content)
{
    guint start = content->len;

    if (!sample_open(cursor, path, sample, content))
        return FALSE;

    autofd int fd = g_steal_fd(&sample->fd);
    if (fd < 0 || sample->stamp.size >= LARGE_FILE)
        return TRUE;
    /* If it grows meanwhile, the stamp is out of date, and the next scan sees that. */
    g_byte_array_set_size(content, start + sample->stamp.size);
    gssize got =
        sample->stamp.size ? fd_read_full(fd, content->data + start, sample->stamp.size) : 0;
    g_byte_array_set_size(content, start + MAX(got, 0));
    sample->version.hash = hash_bytes(got > 0 ? content->data + start : NULL, MAX(got, 0));
    return got >= 0;
}

void
tree_record(Tree *tree, Entry *entry, const Sample *sample)
{
    tree_set_stamp(tree, entry, sample->stamp, sample->racy);
    tree_set_current(tree, entry, sample->version);
}

static void
record_stat(Scan *scan, Entry *entry, const struct stat *info)
{
    Sample sample = { 0 };

    if (info)
        describe(&sample, info);
    gboolean linked = sample.version.kind != KIND_NONE && info && info->st_nlink > 1;
    gboolean same = sample.version.kind == entry->current.kind && !entry->racy &&
                    stamp_equal(&sample.stamp, &entry->stamp);
    if (same && !linked)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scan->lock);
    if (linked)
        g_hash_table_add(scan->tree->linked, entry);
    else
        g_hash_table_remove(scan->tree->linked, entry);
    if (!same)
        tree_record(scan->tree, entry, &sample);
}

static gboolean
stat_slice(gpointer data, guint from, guint to, GError **error)
{
    Scan *scan = data;
    g_auto(Cursor) cursor = cursor_at(scan->root);

    for (guint i = from; i < to; i++) {
        Entry *entry = scan->entries->pdata[i];
        struct stat info;
        gboolean wanted = entry->listed || !scan->strict;
        gboolean found = wanted && cursor_stat(&cursor, entry->path, &info);

        if (!found && wanted && scan->strict && !errno_means_absent())
            return fail_unreadable(error, entry->path);
        record_stat(scan, entry, found ? &info : NULL);
    }
    return TRUE;
}

gboolean
scan_stat(Tree *tree, int root, const GPtrArray *entries, gboolean strict, GError **error)
{
    Scan scan = { .tree = tree, .root = root, .entries = entries, .strict = strict };

    return parallel_for(entries->len, STAT_SLICE, stat_slice, &scan, error);
}

static gboolean
hash_slice(gpointer data, guint from, guint to, GError **error)
{
    Scan *scan = data;
    g_auto(Cursor) cursor = cursor_at(scan->root);

    for (guint i = from; i < to; i++) {
        Entry *entry = scan->entries->pdata[i];
        Sample sample;

        if (sample_hash(&cursor, entry->path, &sample)) {
            g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scan->lock);
            tree_record(scan->tree, entry, &sample);
        } else if (scan->strict) {
            return fail_unreadable(error, entry->path);
        }
    }
    return TRUE;
}

gboolean
scan_hash(Tree *tree, int root, gboolean strict, GError **error)
{
    g_autoptr(GPtrArray) changes = tree_changes(tree);
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    Scan scan = { .tree = tree, .root = root, .entries = unread, .strict = strict };

    for (guint i = 0; i < changes->len; i++) {
        if (!version_is_known(((Entry *)changes->pdata[i])->current))
            g_ptr_array_add(unread, changes->pdata[i]);
    }
    return parallel_for(unread->len, HASH_SLICE, hash_slice, &scan, error);
}
