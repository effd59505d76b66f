/* GitHub's expressions: what stands between `${{` and `}}`, and after `if:`.
 * A mistake in one is ERROR_USAGE, even in a part that is not evaluated. */
#pragma once

#include "actions/value.h"

/* Stands for a value, or a whole context, that only running the steps can tell. */
#define EXPRESSION_UNKNOWN "\x01unknown"

typedef struct {
    json_t *contexts; /* by their names; any other name is refused */
    gboolean failed;  /* an earlier step has */
    char *(*hash_files)(gpointer data, const char *const *patterns, GError **error);
    gpointer data;

    /* Set by an evaluation that met EXPRESSION_UNKNOWN. Its result then means nothing. */
    gboolean guessed;
} Scope;

json_t *expression_evaluate(Scope *scope, const char *source, GError **error);

/* Appends the @value of one expression to the @text so far. */
typedef gboolean (*Paste)(gpointer data, GString *text, const char *value, GError **error);

/* Fills in each `${{ }}` of @text, through @paste unless that is NULL. A guess gives
 * EXPRESSION_UNKNOWN. */
char *expression_expand(Scope *scope, const char *text, Paste paste, gpointer data, GError **error);

/* Judges an `if:`, which may be NULL. Without a status function, it also needs success(). */
gboolean expression_condition(Scope *scope, const char *text, gboolean *holds, GError **error);
