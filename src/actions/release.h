/* The releases of tools, as their makers publish them. The box does the fetching. */
#pragma once

#include "actions/session.h"

typedef struct {
    char *version;
    char *url; /* of a .tar.gz */
    const char *algorithm;
    char *checksum;   /* in hex */
    json_t *programs; /* of an npm package: name -> file */
    gboolean flat;    /* the archive has no directory at its top */
} Release;

void release_clear(Release *release);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Release, release_clear)

/* Each finds the newest in @range for a box that is @arm, or else x86-64. */
typedef gboolean FindRelease(Session *session, const char *range, gboolean arm, Release *release,
                             GError **error);
FindRelease release_of_node, release_of_go, release_of_python, release_of_uv, release_of_pnpm,
    release_of_runner;

/* The range that a name such as "lts/iron" or "oldstable" stands for today. */
char *release_resolve_node(Session *session, const char *alias, GError **error);
char *release_resolve_go(Session *session, const char *alias, GError **error);

/* Downloads it, checks its checksum, and unpacks it as @directory. */
gboolean release_install(Session *session, const Release *release, const char *directory,
                         GError **error);
