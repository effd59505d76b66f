#include "mirror/replica.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/text.h"
#include "mirror/blobs.h"
#include "mirror/box_refs.h"
#include "mirror/dialogue.h"
#include "mirror/digest.h"
#include "tree/hash.h"
#include "tree/path.h"
#include "tree/stamp.h"

#define RECORD "crabbox/state"
/* A second name of the index as we wrote it. Git replaces an index and never writes into it. */
#define SAVED_INDEX "crabbox/index-"

enum {
    RECORD_VERSION = 1,
    BLOBS_PER_REQUEST = 50000,
};

static const char *const recorded_texts[] = { "digest", "index", "refs", "branch", "commit" };

struct Replica {
    Store store;
    char *path;
    char *attic;
    Fields *record;    /* NULL if this .git is not ours */
    char *index_stamp; /* at which the index was last seen to be the recorded one */

    /* During a sync */
    Index *saved;
    Fields *state;
    Index *index; /* NULL if the one in place is right */
    GHashTable *missing;
};

Fields *
record_read(const char *path)
{
    char *data = NULL;
    gsize size = 0;

    if (!g_file_get_contents(path, &data, &size, NULL))
        return NULL;
    g_autoptr(Fields) file = g_byte_array_new_take((guint8 *)data, size);
    return fields_number(file, "version") == RECORD_VERSION ? fields_nested(file, "record") : NULL;
}

gboolean
record_write(const char *path, const Fields *fields, GError **error)
{
    g_autoptr(Fields) file = fields_new();

    fields_add_number(file, "version", RECORD_VERSION);
    fields_add_nested(file, "record", fields);
    return fs_write_private(path, file->data, file->len, error);
}

static Fields *
read_record_of(const char *root)
{
    g_autofree char *path = g_build_filename(root, ".git", RECORD, NULL);
    g_autoptr(Fields) record = record_read(path);
    gint64 oid_size = record ? fields_number(record, "oid_size") : 0;

    return oid_size == OID_SHA1 || oid_size == OID_SHA256 ? g_steal_pointer(&record) : NULL;
}

static void
end_sync(Replica *replica)
{
    g_clear_pointer(&replica->saved, index_unref);
    g_clear_pointer(&replica->state, g_byte_array_unref);
    g_clear_pointer(&replica->index, index_unref);
    g_clear_pointer(&replica->missing, g_hash_table_unref);
}

/* Takes @record, which may be NULL. */
static void
set_record(Replica *replica, Fields *record)
{
    g_clear_pointer(&replica->record, g_byte_array_unref);
    g_free(replica->index_stamp);
    replica->record = record;
    replica->index_stamp = record ? g_strdup(fields_get(record, "index_stamp")) : NULL;
    if (record)
        replica->store.oid_size = (gsize)fields_number(record, "oid_size");
}

static gboolean
save_record(Replica *replica, Fields *record, GError **error)
{
    g_autofree char *path = store_path(&replica->store, RECORD);

    fields_add_number(record, "oid_size", (gint64)replica->store.oid_size);
    if (!record_write(path, record, error))
        return FALSE;
    set_record(replica, g_byte_array_ref(record));
    return TRUE;
}

static const char *
recorded(const Replica *replica, const char *name)
{
    return replica->record ? fields_get(replica->record, name) : NULL;
}

Replica *
replica_new(const char *workspace, const char *path, const char *attic)
{
    Replica *replica = g_new0(Replica, 1);
    g_autofree char *root = g_build_filename(workspace, path, NULL);

    store_init(&replica->store, root);
    replica->path = g_strdup(path);
    replica->attic = g_strdup(attic);
    set_record(replica, read_record_of(root));
    return replica;
}

void
replica_free(Replica *replica)
{
    end_sync(replica);
    set_record(replica, NULL);
    store_clear(&replica->store);
    g_free(replica->path);
    g_free(replica->attic);
    g_free(replica);
}

static char *
stamp_file(const char *path)
{
    struct stat info;
    Stamp stamp = stat(path, &info) == 0 ? stamp_of(&info) : (Stamp){ 0 };

    return digest_text(hash_bytes(&stamp, sizeof stamp));
}

/* The index at @path if it is there and has the digest on record. */
static Index *
read_recorded_index(const Replica *replica, const char *path)
{
    g_autoptr(Index) index = index_read(path, replica->store.oid_size, NULL);
    g_autofree char *digest = index && index->written ? index_digest(index) : NULL;

    return digest && g_strcmp0(digest, recorded(replica, "index")) == 0 ? g_steal_pointer(&index)
                                                                        : NULL;
}

/* `git status` writes the index anew with fresh stat data, which is no change. */
static gboolean
index_is_intact(Replica *replica)
{
    g_autofree char *path = store_path(&replica->store, "index");
    g_autofree char *stamp = stamp_file(path);

    if (g_strcmp0(stamp, replica->index_stamp) == 0)
        return TRUE;
    g_autoptr(Index) index = replica->record ? read_recorded_index(replica, path) : NULL;
    g_free(replica->index_stamp);
    replica->index_stamp = index ? g_steal_pointer(&stamp) : NULL;
    return index != NULL;
}

static gboolean
refs_moved(const Replica *replica)
{
    const char *stamp = recorded(replica, "refs_stamp");
    g_autofree char *now = stamp ? box_refs_stamp(&replica->store, replica->record) : NULL;

    return !now || !g_str_equal(now, stamp);
}

gboolean
replica_is_intact(Replica *replica)
{
    return !refs_moved(replica) && index_is_intact(replica);
}

void
replica_seed(Replica *replica, const char *other_workspace)
{
    Store *store = &replica->store;
    g_autofree char *other = g_build_filename(other_workspace, replica->path, NULL);
    /* Read first: objects are only ever added, so the copy holds all that this record claims. */
    g_autoptr(Fields) theirs = read_record_of(other);
    g_autoptr(Fields) ledger = theirs ? fields_nested(theirs, "ledger") : NULL;
    g_autoptr(Fields) record = fields_new();

    if (!ledger || mkdir(store->git_dir, 0777) != 0)
        return;
    store->oid_size = (gsize)fields_number(theirs, "oid_size");
    gboolean copied = store_create(store, NULL) && save_record(replica, record, NULL) &&
                      store_copy(store, other, NULL);
    g_autoptr(Fields) still_there = copied ? read_record_of(other) : NULL;
    g_autoptr(Fields) seeded = fields_new();
    fields_add_nested(seeded, "ledger", ledger);
    if (!still_there || !save_record(replica, seeded, NULL)) {
        fs_remove_tree(AT_FDCWD, store->git_dir, NULL);
        set_record(replica, NULL);
    }
}

static char *
saved_index_path(const Replica *replica, const char *digest)
{
    return g_strconcat(replica->store.git_dir, "/" SAVED_INDEX, digest, NULL);
}

static void
copy_ledger(const Fields *from, Fields *to)
{
    g_autoptr(Fields) ledger = from ? fields_nested(from, "ledger") : NULL;

    if (ledger)
        fields_add_nested(to, "ledger", ledger);
}

Fields *
replica_report(Replica *replica)
{
    Fields *report = fields_new();
    g_autofree char *record_path = store_path(&replica->store, RECORD);

    end_sync(replica);
    if (access(record_path, F_OK) != 0)
        set_record(replica, NULL);
    gboolean has_index = recorded(replica, "index") && index_is_intact(replica);
    if (!has_index && recorded(replica, "index")) {
        g_autofree char *path = saved_index_path(replica, recorded(replica, "index"));
        replica->saved = read_recorded_index(replica, path);
    }
    fields_add(report, "path", replica->path);
    fields_add(report, "digest",
               has_index && !refs_moved(replica) ? recorded(replica, "digest") : NULL);
    fields_add(report, "index", has_index || replica->saved ? recorded(replica, "index") : NULL);
    copy_ledger(replica->record, report);
    return report;
}

void
replica_prepare(Replica *replica)
{
    g_autofree char *path = store_path(&replica->store, "index");

    if (!replica->saved && replica->index_stamp)
        replica->saved = read_recorded_index(replica, path);
}

gboolean
replica_retire(Replica *replica, GPtrArray *notices, GError **error)
{
    const char *git_dir = replica->store.git_dir;
    struct stat info;

    if (lstat(git_dir, &info) != 0)
        return TRUE;
    gboolean disposable = replica->record && !refs_moved(replica) &&
                          !box_refs_has_own(&replica->store, replica->record);
    end_sync(replica);
    set_record(replica, NULL);
    if (disposable)
        return fs_remove_tree(AT_FDCWD, git_dir, error);
    if (rmdir(git_dir) == 0)
        return TRUE;

    g_autofree char *name = text_random_id("git-", 8);
    g_autofree char *aside = g_build_filename(replica->attic, name, NULL);
    if (!fs_make_private_dir(replica->attic, error))
        return FALSE;
    if (rename(git_dir, aside) != 0)
        return fail_errno(error, ERROR_SYNC, "cannot move %s out of the way", git_dir);
    g_ptr_array_add(notices, g_strdup_printf("moved the box's own %s%s.git to %s", replica->path,
                                             *replica->path ? "/" : "", aside));
    return TRUE;
}

static gboolean
claim(Replica *replica, gsize oid_size, GPtrArray *notices, GError **error)
{
    Store *store = &replica->store;
    g_autofree char *own = store_path(store, "crabbox");
    g_autoptr(Fields) record = fields_new();

    if (oid_size != OID_SHA1 && oid_size != OID_SHA256)
        return fail_malformed(error, "git state");
    if (replica->record && store->oid_size == oid_size)
        return store_create(store, error);
    if (!replica_retire(replica, notices, error))
        return FALSE;
    store->oid_size = oid_size;
    if (g_mkdir_with_parents(own, 0777) != 0)
        return fail_errno(error, ERROR_SYNC, "cannot make %s", own);
    return save_record(replica, record, error) && store_create(store, error);
}

static gboolean
write_files(const Replica *replica, GError **error)
{
    static const char *const names[] = { FILE_CONFIG, FILE_LFS_CLEAN, FILE_EXCLUDE,
                                         FILE_ATTRIBUTES };

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!store_write(&replica->store, names[i], fields_get(replica->state, names[i]), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
file_is_as_recorded(const Replica *replica, const IndexEntry *entry)
{
    g_autofree char *path = g_build_filename(replica->store.root, entry->path, NULL);
    struct stat info;

    return lstat(path, &info) == 0 && index_stat_matches(entry, &info);
}

static Hash
digest_attributes(const Index *index)
{
    Hash sum = { 0 };

    for (gsize i = 0; i < index->count; i++) {
        const IndexEntry *entry = &index->entries[i];
        if (g_str_equal(path_name(entry->path), ".gitattributes"))
            sum = hash_add(
                sum, hash_add(hash_text(entry->path), hash_bytes(entry->oid, index->oid_size)));
    }
    return sum;
}

/* An entry that has not changed keeps its stat data, unless git could be fooled by it: once the
 * index is newer than the file, or when new attributes give the same blob a file of another size.
 */
static void
mark_changes(const Replica *replica, Index *index)
{
    const Index *saved = replica->saved;
    gboolean converted = saved && !hash_equal(digest_attributes(saved), digest_attributes(index));
    gsize cursor = 0;

    for (gsize i = 0; i < index->count; i++) {
        IndexEntry *entry = &index->entries[i];
        const IndexEntry *old = saved ? index_seek(saved, &cursor, entry) : NULL;
        entry->stat = NULL;
        if (!old || !index_entries_equal(old, entry))
            entry->flags |= INDEX_CHANGED;
        else if (!(converted || index_stat_is_racy(saved, old)) ||
                 file_is_as_recorded(replica, old))
            entry->stat = old->stat;
    }
}

static Index *
read_base_index(const Replica *replica, GError **error)
{
    if (!fields_flag(replica->state, "index_from_last"))
        return index_of_commit(&replica->store.own_git, fields_get(replica->state, "commit"),
                               replica->store.oid_size, error);
    if (replica->saved)
        return index_ref(replica->saved);
    error_set(error, ERROR_SYNC, "a command changed the box's git index during the sync");
    return NULL;
}

static gboolean
build_index(Replica *replica, GError **error)
{
    const char *wanted = fields_get(replica->state, "index");
    Reader delta = { 0 };

    if (g_strcmp0(wanted, recorded(replica, "index")) == 0 && index_is_intact(replica))
        return TRUE;
    replica_prepare(replica);
    delta.next = fields_blob(replica->state, "index_delta", &delta.left);
    g_autoptr(Index) base = read_base_index(replica, error);
    replica->index = base ? index_apply(base, delta, error) : NULL;
    if (!replica->index)
        return FALSE;

    g_autofree char *digest = index_digest(replica->index);
    if (g_strcmp0(digest, wanted) != 0)
        return fail_malformed(error, "git index");
    mark_changes(replica, replica->index);
    replica->missing = blobs_make(&replica->store, replica->index, error);
    return replica->missing != NULL;
}

gboolean
replica_receive(Replica *replica, Fields *state, Channel *channel, GPtrArray *notices,
                GError **error)
{
    const char *missing_base = fields_get(state, "missing_base");

    if (replica->state || !fields_get(state, "index") ||
        !(fields_get(state, "branch") || fields_get(state, "commit")))
        return fail_malformed(error, "git state");
    if (!claim(replica, (gsize)fields_number(state, "oid_size"), notices, error))
        return FALSE;
    replica->state = g_byte_array_ref(state);
    if (missing_base)
        g_ptr_array_add(notices, g_strdup_printf("sync.baseRef is %s, which this checkout does not "
                                                 "have; fetch it for git on the box to know it",
                                                 missing_base));
    return write_files(replica, error) && store_receive(&replica->store, state, channel, error) &&
           build_index(replica, error);
}

static gboolean
fetch_missing(Replica *replica, Channel *channel, GError **error)
{
    gsize line_size = 2 * replica->store.oid_size + 1;
    g_autoptr(GString) lines = oid_set_lines(replica->missing, replica->store.oid_size);

    for (gsize at = 0; at < lines->len; at += BLOBS_PER_REQUEST * line_size) {
        g_autofree char *some =
            g_strndup(lines->str + at, MIN(lines->len - at, BLOBS_PER_REQUEST * line_size));
        g_autoptr(Fields) request = fields_new();
        fields_add(request, "path", replica->path);
        fields_add(request, "blobs", some);
        if (!channel_send(channel, MESSAGE_GIT_NEED, request, error))
            return FALSE;
        g_autoptr(Fields) header = dialogue_receive(channel, error);
        if (!header || !store_receive(&replica->store, header, channel, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
install_index(const Replica *replica, GError **error)
{
    g_autofree char *temporary = store_path(&replica->store, "crabbox/new");
    g_autofree char *path = store_path(&replica->store, "index");
    g_autofree char *saved = saved_index_path(replica, fields_get(replica->state, "index"));

    if (!index_write(replica->index, temporary, error))
        return FALSE;
    if (recorded(replica, "index")) {
        g_autofree char *old = saved_index_path(replica, recorded(replica, "index"));
        unlink(old);
    }
    /* Without the second name, undoing a command's change to the index just takes longer. */
    (void)!link(temporary, saved);
    return rename(temporary, path) == 0 || fail_errno(error, ERROR_SYNC, "cannot write %s", path);
}

static gboolean
install_refs(const Replica *replica, GPtrArray *notices, GError **error)
{
    g_autoptr(Fields) ledger = fields_nested(replica->state, "ledger");
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    gboolean moved = refs_moved(replica);

    if (!store_write(&replica->store, FILE_SHALLOW, ledger ? fields_get(ledger, "shallow") : NULL,
                     error) ||
        !box_refs_set(&replica->store, replica->record, replica->state, moved, kept, error))
        return FALSE;
    for (guint i = 0; i < kept->len; i++)
        g_ptr_array_add(notices, g_strdup_printf("put git back as on the laptop; the box's commit "
                                                 "is kept there as %s%s%s",
                                                 (const char *)kept->pdata[i],
                                                 *replica->path ? " in " : "", replica->path));
    return TRUE;
}

static gboolean
record_state(Replica *replica, GError **error)
{
    g_autoptr(Fields) record = fields_new();
    g_autofree char *index_path = store_path(&replica->store, "index");
    g_autofree char *index_stamp = stamp_file(index_path);
    g_autofree char *refs_stamp = box_refs_stamp(&replica->store, replica->state);

    for (gsize i = 0; i < G_N_ELEMENTS(recorded_texts); i++)
        fields_add(record, recorded_texts[i], fields_get(replica->state, recorded_texts[i]));
    copy_ledger(replica->state, record);
    fields_add(record, "refs_stamp", refs_stamp);
    fields_add(record, "index_stamp", replica->index ? index_stamp : replica->index_stamp);
    return save_record(replica, record, error);
}

gboolean
replica_complete(Replica *replica, Channel *channel, GPtrArray *notices, GError **error)
{
    gboolean done = !replica->state ||
                    ((!replica->index ||
                      (fetch_missing(replica, channel, error) && install_index(replica, error))) &&
                     install_refs(replica, notices, error) && record_state(replica, error));

    end_sync(replica);
    return done;
}
