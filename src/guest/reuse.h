/* Content that the box has had, so that it need not be sent again: versions that a sync replaced or
 * removed, and the files of the account's other workspaces. Whatever is found may have changed
 * since, so the caller verifies it. */
#pragma once

#include "guest/workspace.h"

/* Keeps the file @name of @dir, which is about to be removed or replaced. Safe for threads. */
void reuse_keep(int dir, const char *name, Hash hash, guint64 size);

/* @wanted maps hashes to NULL. Sets the path of a file for each that it can. */
void reuse_find(const Workspace *workspace, GHashTable *wanted);
/* Whether that could find anything for an empty @workspace. */
gboolean reuse_may_help(const Workspace *workspace);
/* The roots of the account's workspaces, the latest synced first. */
GStrv reuse_neighbours(void);

/* Brings the store back under its limits, if it may have passed them. */
void reuse_trim(void);
/* For a full disk. */
void reuse_empty(void);
