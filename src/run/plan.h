/* What a run is to do, worked out and checked before any box is made. */
#pragma once

#include "lease/lease.h"
#include "run/words.h"

/* What the user asks for. Zero is a fine value for each. */
typedef struct {
    LeaseRequest lease;
    const char *const *words;
    ShellMode shell;
    const char *script;
    gboolean script_stdin;
    gboolean at_root; /* whatever the caller's directory */

    gboolean no_sync, sync_only, full_resync;
    gboolean no_hydrate; /* does not hydrate; still sees what an earlier hydration left */
    gboolean input, terminal, serve, detach, pull;
    gint64 timeout_ms;
    const char *label;
} RunOptions;

typedef struct {
    const Config *config;
    const RunOptions *options;
    Fields *command; /* the guest's `command`, and what goes beside it: */
    Fields *script;
    GStrv shown;     /* the command, for the history */
    GStrv variables; /* NAME=value */
    gint64 patience_ms;
} RunPlan;

/* @config and @options must outlive it. */
RunPlan *run_plan_new(const Config *config, const RunOptions *options, GError **error);
void run_plan_free(RunPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunPlan, run_plan_free)

/* Asks for trust in what the checkout's config would have this plan do on a box of @provider. */
gboolean run_plan_check_trust(const RunPlan *plan, const char *provider, GError **error);

/* The request that syncs and runs it. */
Fields *run_plan_request(const RunPlan *plan, const Lease *lease, const char *run_id);
