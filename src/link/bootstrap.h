/* The guests that this build carries, and the shell script that starts one on a box. */
#pragma once

#include "link/endpoint.h"

typedef struct Bootstrap Bootstrap;

Bootstrap *bootstrap_new(const Endpoint *endpoint, const char *lease_id, GError **error);
void bootstrap_free(Bootstrap *bootstrap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bootstrap, bootstrap_free)

/* For the stdin of `sh`. It prints LINE_UPLOAD and an architecture if it then reads a guest from
 * there too, and ends with LINE_ERROR or in the guest's LINE_READY. */
GBytes *bootstrap_script(const Bootstrap *bootstrap);
/* NULL for an architecture that the script does not name. */
GBytes *bootstrap_guest(const Bootstrap *bootstrap, const char *architecture);
