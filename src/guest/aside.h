/* What a sync took out of a workspace because the box had made or changed it. Nothing here is ever
 * removed before the box is. Not safe for threads. */
#pragma once

#include "tree/journal.h"

typedef struct {
    char *files; /* holds each version under its hash */
    char *leftovers;
    /* For `pull`, the latest version of each path: `current` is the box's, and `synced` the one
     * that it started from. */
    Tree *index;
    Journal *journal;
} Aside;

Aside *aside_open(const char *meta);

/* Moves the file or link @name out of @dir; a @version of KIND_NONE records that it was deleted.
 * Both return FALSE with errno set. */
gboolean aside_keep(Aside *aside, int dir, const char *path, Version base, Version version);
/* Moves a whole directory, or what else `pull` cannot carry, below @leftovers. */
gboolean aside_keep_leftovers(const Aside *aside, int dir, const char *path);

/* `pull` will not offer @path again. */
void aside_forget(Aside *aside, const char *path);
