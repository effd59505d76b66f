/* Times the phases that a command marks with lines of `CRABBOX_PHASE:name`. */
#pragma once

#include "config/key.h"

typedef struct Phases Phases;

Phases *phases_new(void);
void phases_free(Phases *phases);

void phases_scan(Phases *phases, gboolean is_stderr, const guint8 *bytes, gsize size);
/* Ends the last phase. An array of {name, ms}, which stays ours; NULL if there was none. */
json_t *phases_finish(Phases *phases);
