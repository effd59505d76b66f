/* Sends the reports, downloads and artifacts that a command left in its workspace. */
#pragma once

#include "guest/guest.h"

/* A time of the clock that stamps the workspace's files. Whatever was written before this call is
 * older, and nothing that is written after it. May wait for that clock to tick. */
gint64 collect_mark_time(const Workspace *workspace);

gboolean serve_collect(Call *call, GError **error);
