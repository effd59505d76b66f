/* `doctor`: what would keep a run from working. It makes no box. */
#pragma once

#include "lease/lease.h"

typedef struct {
    const char *id; /* a box to examine too, or NULL */
    gboolean probe; /* the provider may connect to a host */
    gboolean json;
    /* Adds the checks that run a command, on a box that has answered. */
    void (*examine)(const Config *config, Lease *lease, Checkup *checkup);
} DoctorRequest;

/* Prints the checks. Fails with ERROR_FAILED if one did, or ERROR_REMOTE if it was the box's. */
gboolean doctor_run(const Config *config, const DoctorRequest *request, GError **error);
