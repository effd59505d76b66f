/* The functions that an expression may call. */
#pragma once

#include "actions/expression.h"

typedef struct {
    const char *name;
    guint min_arguments, max_arguments;
    json_t *(*call)(Scope *scope, json_t *arguments, GError **error);
    gboolean tells_status;
} Function;

/* In any letter case; NULL if there is none. */
const Function *function_find(const char *name);
