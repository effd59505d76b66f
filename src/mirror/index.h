/* Git's index as a list in memory: read from its file or from a tree, compared, and written.
 * Git would need tens of milliseconds to print or to load a large one. See gitformat-index(5). */
#pragma once

#include <sys/stat.h>

#include "base/git.h"
#include "mirror/oid.h"
#include "wire/codec.h"

enum {
    MODE_TREE = 0040000,
    MODE_SYMLINK = 0120000,
    MODE_GITLINK = 0160000,
};

typedef enum {
    INDEX_STAGE = 3, /* a mask: 0, or which side of a conflict */
    INDEX_ASSUME_UNCHANGED = 1 << 2,
    INDEX_INTENT_TO_ADD = 1 << 3,
    INDEX_SKIP_WORKTREE = 1 << 4,
    INDEX_SHARED_FLAGS = (1 << 5) - 1,
    /* These two stay on the end that sets them. */
    INDEX_EXCLUDED = 1 << 5,
    INDEX_CHANGED = 1 << 6,
} IndexFlags;

typedef struct {
    const char *path;
    const guint8 *oid;
    const guint8 *stat; /* as in the file; NULL makes git look at the content */
    guint32 mode;
    guint32 flags;
} IndexEntry;

typedef struct {
    gsize oid_size;
    IndexEntry *entries; /* by path, then stage */
    gsize count;
    gint64 written;   /* the file's mtime in seconds */
    gboolean partial; /* a split or sparse index, whose entries are not all here */
    GPtrArray *held;  /* the GBytes that the entries point into */
    GStringChunk *copies;
} Index;

Index *index_ref(Index *index);
void index_unref(Index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Index, index_unref)

Index *index_new(gsize oid_size);
Index *index_parse(GBytes *bytes, gsize oid_size, GError **error);
/* A missing file is an empty index. */
Index *index_read(const char *path, gsize oid_size, GError **error);
/* The index that a checkout of @commit would have. NULL stands for no commit. */
Index *index_of_commit(const Git *git, const char *commit, gsize oid_size, GError **error);
gboolean index_write(const Index *index, const char *path, GError **error);

/* Covers all that both ends agree on, and so no stat data. */
char *index_digest(const Index *index);

/* Finds the path and stage of @entry in @index, for entries that are asked for in order.
 * @cursor starts at 0. */
const IndexEntry *index_seek(const Index *index, gsize *cursor, const IndexEntry *entry);
gboolean index_entries_equal(const IndexEntry *a, const IndexEntry *b);
/* Whether a file in the work tree stands for this entry. */
gboolean index_entry_has_file(const IndexEntry *entry);

/* What turns @base into @index. */
GByteArray *index_delta(const Index *base, const Index *index);
/* The result may outlive both arguments. */
Index *index_apply(const Index *base, Reader delta, GError **error);

void index_set_stat(Index *index, IndexEntry *entry, const struct stat *info);
/* Whether the size and mtime are those on record. */
gboolean index_stat_matches(const IndexEntry *entry, const struct stat *info);
/* Whether the file was recorded so shortly before @index was written that it may have changed
 * again within git's one second of resolution. */
gboolean index_stat_is_racy(const Index *index, const IndexEntry *entry);
