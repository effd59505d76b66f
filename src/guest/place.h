/* Makes paths of a workspace what the laptop has. What was there goes to the store if a sync put it
 * there, and aside if not. Needs the workspace's lock, with its tracker begun. */
#pragma once

#include "guest/workspace.h"

typedef struct {
    const char *path;
    Version version;
    /* Where the content is, if anywhere but in the store: */
    const guint8 *content;
    gsize size;
    const char *staged; /* or a whole, verified file in the staging directory */

    gboolean placed; /* the result: FALSE if the content is nowhere */
} Change;

typedef struct {
    Workspace *workspace;
    char *staging;
    int staging_fd;    /* -1 if it could not be made, which is for lack of space */
    gboolean resuming; /* an interrupted transfer left files there */
    gboolean disk_full;
    /* Nothing was in the workspace, so nothing can be looking, and files need no temporary name. */
    gboolean bare;
    gboolean keep_removed; /* what the laptop removed stays, as the box's own */

    GMutex lock;
    GPtrArray *put_back;  /* paths at which the box's version was put aside */
    GPtrArray *leftovers; /* directories that were moved aside */
    guint temporaries;
} Placer;

void placer_init(Placer *placer, Workspace *workspace);
void placer_clear(Placer *placer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Placer, placer_clear)

/* Takes an array of Change. Removals must come before what takes their place. */
gboolean place_changes(Placer *placer, GArray *changes, GError **error);

/* Removes the directories that hold no synced file any more, and what is left in staging. */
gboolean place_finish(Placer *placer, GError **error);

/* Removes a directory of @dir that holds no file, and makes anything else a leftover. Needs the
 * placer's lock while other threads are at work. FALSE with errno set. */
gboolean place_move_aside(Placer *placer, int dir, const char *path);
/* Makes the file @name in the staging directory; -1 with errno set. */
int place_stage(const Placer *placer, const char *name, Kind kind);
/* Sets the error for a path that errno says cannot be written, and returns FALSE. */
gboolean fail_unwritable(Placer *placer, const char *path, GError **error);
