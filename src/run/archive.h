/* Gathers files under the checkout's .crabbox, and packs them with the system's tar. The laptop
 * packs, so that an archive holds only plain files with safe names, whatever the box sent. */
#pragma once

#include <glib.h>

typedef struct Archive Archive;

/* It is to be @root/.crabbox/@shelf/@name. Touches the disk only once a file is added. */
Archive *archive_new(const char *root, const char *shelf, const char *name);
void archive_free(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

/* Returns the descriptor to write the member to, or -1. @member may be anybody's text. */
int archive_add(Archive *archive, const char *member, gboolean executable, GError **error);
gboolean archive_is_empty(const Archive *archive);

gboolean archive_pack(Archive *archive, gint64 *bytes, GError **error);
const char *archive_path(const Archive *archive);
