/* Where pulled files arrive, and how they enter the checkout. What a pull replaces or deletes, and
 * the box's side of a conflict, are kept under the state directory: the latest of each path. */
#pragma once

#include "config/config.h"
#include "tree/tree.h"
#include "wire/channel.h"

typedef struct {
    int root;
    char *directory;
    char *incoming; /* the file in hand */
    guint64 room;   /* how many more bytes the box may send */
} Landing;

/* @root, the checkout, stays the caller's. */
gboolean landing_open(Landing *landing, const Config *config, int root, GError **error);
void landing_clear(Landing *landing);

/* Receives one file, and sets @version to what came: one with no hash if the box lost it. */
gboolean landing_receive(Landing *landing, Channel *channel, Version *version, GError **error);

/* Puts the file in hand at @path, or for KIND_NONE removes what is there. */
gboolean landing_apply(const Landing *landing, const char *path, Version version, GError **error);

/* Keeps the file in hand outside the checkout, and returns where. */
char *landing_keep_conflict(const Landing *landing, const char *path, Version version,
                            GError **error);
gboolean landing_has_conflict(const Landing *landing, const char *path, Version version);
