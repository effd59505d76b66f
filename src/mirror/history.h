/* The commits that travel: enough for merge-base and describe to answer as they do here. */
#pragma once

#include "mirror/refs.h"

typedef struct {
    Oid oid;
    Oid tree;
    Oid first_parent; /* zero for none */
    gboolean cut;     /* it has parents that do not travel, which git calls shallow */
} Commit;

typedef struct {
    GPtrArray *commits; /* mostly parents first */
    GHashTable *by_oid;
    GHashTable *tips;
    int abbreviation; /* the length of a short id on the laptop; 0 if unknown */
    char *head;
    char *frame; /* a digest of all that decided it, other than HEAD */
} History;

/* Brings @history, which starts zeroed, in line with @refs. */
gboolean history_refresh(History *history, const Checkout *checkout, const Refs *refs,
                         gboolean full, GError **error);
void history_clear(History *history);

/* Makes `git rev-list` print what history_parse() reads. */
#define HISTORY_FORMAT "--format=%m %H %T %P"

typedef struct {
    Commit commit;
    gboolean boundary;
    const char *parents; /* in hex, each after a blank */
} HistoryLine;

/* Reads the next commit at *@text, which it cuts into lines and moves on. */
gboolean history_parse(char **text, gsize oid_size, HistoryLine *line);
