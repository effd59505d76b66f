/* A directory goes with the last synced file in it, but only once the sync is over: a later flight
 * may fill it again, and the box's own files in it must then stay. */
#pragma once

#include "guest/place.h"

/* Notes the directories that the removal of these paths has emptied. The note is on disk, so that
 * it outlasts a sync that is cut short. */
void prune_note(const Workspace *workspace, const GPtrArray *removed);

gboolean prune_finish(Placer *placer, GError **error);
