/* Keeps a Tree on disk: a file of checksummed batches of entries, of which the last for a path
 * counts. A save appends only what changed; a torn batch and all after it are left out. */
#pragma once

#include "tree/tree.h"

typedef struct Journal Journal;

/* Reads the file at @path, if there is one, into @tree. */
Journal *journal_open(const char *path, Tree *tree);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

/* Writes the unsaved entries, without waiting for the disk. FALSE with errno set. */
gboolean journal_write(Journal *journal);

/* Calls @visit for each record of such a file, outdated ones too. FALSE if it is torn. */
typedef void (*JournalVisitor)(const char *path, const Entry *record, gpointer data);
gboolean journal_visit(const char *path, JournalVisitor visit, gpointer data);
