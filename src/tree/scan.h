/* Brings a Tree's entries up to date with the disk, on several threads where that pays. */
#pragma once

#include "tree/cursor.h"
#include "tree/tree.h"

/* Stats @entries. One that changed, or cannot be proved not to have, is left with no hash.
 * @strict is the laptop's way: an entry that is not listed counts as absent, and a path that may
 * not be looked at is an error rather than absent. */
gboolean scan_stat(Tree *tree, int root, const GPtrArray *entries, gboolean strict, GError **error);

/* Reads every changed entry that has no hash. With @strict, one that cannot be read is an error;
 * otherwise it stays without a hash. */
gboolean scan_hash(Tree *tree, int root, gboolean strict, GError **error);

/* What is at a path. */
typedef struct {
    Version version;
    Stamp stamp;
    gboolean racy;
    int fd; /* from sample_open(), for a regular file */
} Sample;

/* These three return FALSE with errno set. Nothing at @path is no failure: it gives KIND_NONE. */

/* Opens a regular file, or appends a link's target to @content. Leaves a file's hash zero. */
gboolean sample_open(Cursor *cursor, const char *path, Sample *sample, GByteArray *content);
gboolean sample_hash(Cursor *cursor, const char *path, Sample *sample);
/* Appends the content. A file that has grown to LARGE_FILE is left unread, without a hash. */
gboolean sample_read(Cursor *cursor, const char *path, Sample *sample, GByteArray *content);

void tree_record(Tree *tree, Entry *entry, const Sample *sample);

/* Sets the error for a path that errno says cannot be read, and returns FALSE. */
gboolean fail_unreadable(GError **error, const char *path);
