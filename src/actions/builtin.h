/* The published actions that a hydration knows how to stand in for. */
#pragma once

#include "actions/session.h"

/* One step that uses such an action. */
typedef struct {
    Session *session; /* NULL while the workflow is only being checked */
    gboolean arm;
    json_t *with; /* strings, less the idle ones; in a check, any may be EXPRESSION_UNKNOWN */
    json_t *outputs;
    json_t *env;        /* takes what it would put in GITHUB_ENV */
    const char *finish; /* it may name a function of tools.sh, to run last as a `run:` would */
} Use;

typedef struct {
    const char *name;
    /* With blanks between: the inputs that it acts on, and those that make no difference on a box.
     * Any other must be empty or false. */
    const char *inputs, *idle_inputs;
    gboolean (*run)(Use *use, GError **error); /* may be NULL; also called in a check */
} Builtin;

/* From a `uses:`, whatever its version; NULL if it is none of them. */
const Builtin *builtin_find(const char *uses);

/* Refuses, with ERROR_USAGE, what it cannot do. With a session, does the rest. */
gboolean builtin_run(const Builtin *builtin, Use *use, GError **error);

/* An input without the blanks around it; "" if it is not given. */
const char *use_input(const Use *use, const char *name);
gboolean use_flag(const Use *use, const char *name);
