/* Large files, which arrive in parts: new bytes, and chunks of what the box has for that path. */
#pragma once

#include "guest/place.h"

typedef struct Assembler Assembler;

Assembler *assembler_new(Placer *placer);
void assembler_free(Assembler *assembler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembler, assembler_free)

/* Appends the hashes of the chunks that @path can be built from: those of the file that is there,
 * and of what an interrupted sync had received. It offers them once for each path. */
void assembler_offer(Assembler *assembler, const char *path, GByteArray *hashes);

/* Takes a MESSAGE_PART. After a file's last, places it, and if it did not come out right, adds its
 * path to the set @needed. */
gboolean assembler_take(Assembler *assembler, const GByteArray *part, GHashTable *needed,
                        GError **error);
