/* Changes on the box, as the two ends list them to each other in a pull. */
#pragma once

#include "tree/tracker.h"
#include "wire/channel.h"

typedef enum {
    ORIGIN_WORKSPACE,
    ORIGIN_ASIDE, /* a sync has put the laptop's version back since */
    /* New, and only named so far, because the laptop may well ignore it: */
    ORIGIN_UNREAD_FILE,
    ORIGIN_UNREAD_DIRECTORY,
} Origin;

typedef struct {
    Origin origin;
    Version base; /* what the box started from */
    Version version;
    char path[];
} Offer;

GPtrArray *offers_new(void);
void offers_add(GPtrArray *offers, const char *path, Origin origin, Version base, Version version);

gboolean offers_send(Channel *channel, const GPtrArray *offers, GError **error);
/* Leaves out paths that are not safe. */
GPtrArray *offers_receive(Channel *channel, GError **error);

/* What the laptop took from the workspace is common ground, as if a sync had brought it. */
void offers_adopt(const GPtrArray *offers, Tracker *tracker);
