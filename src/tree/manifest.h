/* Decides which paths of a checkout sync, by asking git as little as it can. */
#pragma once

#include "tree/repository.h"
#include "tree/rules.h"
#include "tree/tracker.h"

/* Any of these may be NULL. */
typedef struct {
    const char *const *excludes, *const *includes, *const *extra;
    const char *const *environment; /* for git */
    const char *checkout; /* whose .crabboxignore counts, if not the tracked directory's */
} ManifestSettings;

typedef struct {
    Tracker *tracker;
    Rules *rules;
    Hash rules_hash;
    GPtrArray *repositories; /* Repository: the top one first, each before those inside it */
    Hash settings;           /* all that the above were made from, but for these files: */
    StampSet *sources;
} Manifest;

/* @tracker stays the caller's. */
Manifest *manifest_new(Tracker *tracker);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* Begins the tracker, lists what belongs in it and stats what may have changed. Reads no file. */
gboolean manifest_refresh(Manifest *manifest, const ManifestSettings *settings, GError **error);

gboolean manifest_lists(const Manifest *manifest, const char *path);
/* The innermost repository that holds @path. */
const Repository *manifest_repository_of(const Manifest *manifest, const char *path);
/* Takes out of @paths, which are not tracked, those that git ignores. */
gboolean manifest_drop_ignored(const Manifest *manifest, GPtrArray *paths, GError **error);
/* The same, by the .gitignore files below @stand_in in place of the checkout's. */
gboolean manifest_drop_ignored_in(const Manifest *manifest, const char *stand_in, GPtrArray *paths,
                                  GError **error);
