/* Sets HEAD and the refs of a repository on the box to the laptop's, losing no commit. */
#pragma once

#include "mirror/store.h"

/* A digest of the stat data that changes when a command moves HEAD or a ref of @state. */
char *box_refs_stamp(const Store *store, const Fields *state);

/* Goes from the refs of the @last state, which may be NULL, to those of @state. If commands may
 * have @moved them, or if a name is new, it looks at what is there. Commits that would be lost get
 * a ref, whose name is added to @kept. */
gboolean box_refs_set(const Store *store, const Fields *last, const Fields *state, gboolean moved,
                      GPtrArray *kept, GError **error);

/* Whether anything but the laptop's refs may be there. */
gboolean box_refs_has_own(const Store *store, const Fields *last);
