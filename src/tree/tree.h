/* The tracker's table, the same on both ends: for each path, what is on disk now and what the last
 * sync made the two ends agree on. Where those differ, the laptop has a change to send, and the box
 * has a file that a command changed. Not safe for threads, but see scan.h. */
#pragma once

#include "tree/hash.h"
#include "tree/stamp.h"

/* From this size a file travels in parts, and only the parts that the box lacks. */
#define LARGE_FILE ((guint64)1024 * 1024)

typedef enum {
    KIND_NONE, /* nothing, or nothing that syncs */
    KIND_FILE,
    KIND_EXECUTABLE,
    KIND_LINK,
} Kind;

/* A zero hash means that the content has not been read; such a version equals no other. */
typedef struct {
    Hash hash;
    Kind kind;
} Version;

typedef struct {
    Version current, synced;
    Stamp stamp;   /* of the file when @current was learnt */
    guint index;   /* in Tree.entries */
    guint8 racy;   /* @stamp proves nothing */
    guint8 listed; /* on the laptop: it belongs to the manifest, if it exists */
    guint8 unsaved;
    char path[];
} Entry;

typedef struct {
    GPtrArray *entries;      /* mostly in the order of their paths */
    GHashTable *by_path;     /* the entries' own paths */
    GHashTable *changed;     /* entries whose two versions differ */
    GHashTable *linked;      /* entries with several hard links, which a watcher cannot vouch for */
    GHashTable *directories; /* path -> how many synced entries and directories it holds */
    GPtrArray *unsaved;      /* entries that the journal has not seen as they are */
    GHashTable *empty;       /* saved entries that the next sweep may free */
    Hash digest;             /* of all synced versions */
    GHashTable *parts;       /* glob -> the same for the paths that it covers */
} Tree;

Kind kind_of(const struct stat *info);
gboolean version_equal(Version a, Version b);
gboolean version_is_known(Version version);
void put_version(GByteArray *out, Version version);
Version take_version(Reader *reader);

Tree *tree_new(void);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

Entry *tree_find(const Tree *tree, const char *path);
/* Finds the entry, or makes one with no version. */
Entry *tree_ensure(Tree *tree, const char *path);

void tree_set_current(Tree *tree, Entry *entry, Version version);
void tree_set_synced(Tree *tree, Entry *entry, Version version);
void tree_set_stamp(Tree *tree, Entry *entry, Stamp stamp, gboolean racy);

void tree_mark_saved(Tree *tree);
/* Also frees the entries that have neither version. */
void tree_sweep(Tree *tree);

/* The changed entries, in the order of their paths. */
GPtrArray *tree_changes(const Tree *tree);
/* What syncing @entry adds to the digest. */
Hash entry_digest_change(const Entry *entry);
/* The digest that the tree has once its changes are synced. */
Hash tree_current_digest(const Tree *tree);
/* The digest of the synced paths that @glob covers. Kept up to date once it has been asked for. */
Hash tree_digest_of(Tree *tree, const char *glob);
void entries_sort(GPtrArray *entries);
