#include "actions/script.h"

#include "base/error.h"

/* Places in a script, by the character that ends them. */
enum {
    BARE = ')',
    IN_SINGLE = '\'',
    IN_DOUBLE = '"',
    IN_COMMENT = '\n',
    IN_DOCUMENT = '<', /* a here-document that expands variables */
    UNSURE = '?',
};

typedef struct {
    const Workflow *workflow;
    gboolean is_shell;
    json_t *env;
    guint count;
} Script;

static gboolean
is_harmless(const char *value)
{
    for (; *value; value++) {
        if (!g_ascii_isalnum(*value) && !strchr("_-./:@%+,= ", *value) && (guchar)*value < 0x80)
            return FALSE;
    }
    return TRUE;
}

/* *@at is at a `<<`. Moves it to the last character of the here-document, unless the text ends
 * first. */
static char
skip_document(const char **at)
{
    const char *word = *at + 2 + strspn(*at + 2, "- \t");
    gsize quotes = strspn(word, "'\"\\"), size = strcspn(word + quotes, "'\" \t\n;|&<>)");
    const char *line = strchr(word, '\n');

    if (!line || size == 0)
        return UNSURE;
    for (; line; line = strchr(line + 1, '\n')) {
        const char *start = line + 1 + strspn(line + 1, "\t");
        if (strncmp(start, word + quotes, size) == 0 && start[size] == '\n') {
            *at = start + size - 1;
            return BARE;
        }
    }
    return quotes ? UNSURE : IN_DOCUMENT;
}

/* Where the end of @text is. A mistake here can garble a value, but not run it. */
static char
place_after(const char *text)
{
    g_autoptr(GString) open = g_string_new(")");

    for (const char *at = text; *at; at++) {
        char place = open->str[open->len - 1];

        if (*at == place && open->len > 1) {
            g_string_truncate(open, open->len - 1);
        } else if (place == IN_SINGLE || place == IN_COMMENT) {
            continue;
        } else if (*at == '\\') {
            if (!*++at)
                return UNSURE;
        } else if (*at == '(' && (place == BARE || at[-1] == '$')) {
            g_string_append_c(open, BARE);
        } else if (place == IN_DOUBLE) {
            continue;
        } else if (*at == IN_SINGLE || *at == IN_DOUBLE) {
            g_string_append_c(open, *at);
        } else if (*at == '#' && (at == text || g_ascii_isspace(at[-1]))) {
            g_string_append_c(open, IN_COMMENT);
        } else if (strncmp(at, "<<<", 3) == 0) {
            at += 2;
        } else if (strncmp(at, "<<", 2) == 0 && (place = skip_document(&at)) != BARE) {
            return place;
        }
    }
    return open->str[open->len - 1];
}

static gboolean
paste(gpointer data, GString *text, const char *value, GError **error)
{
    Script *script = data;

    if (is_harmless(value) || workflow_says(script->workflow, value)) {
        g_string_append(text, value);
        return TRUE;
    }
    char place = script->is_shell ? place_after(text->str) : UNSURE;
    if (place == UNSURE)
        return fail(error, ERROR_USAGE,
                    "an expression's value has characters that could run as code "
                    "at this place in the script; pass it through the step's `env:`");

    g_autofree char *name = g_strdup_printf("CRABBOX_TEXT_%u", ++script->count);
    value_set_text(script->env, name, value);
    g_string_append_printf(text,
                           place == IN_SINGLE ? "'\"${%s}\"'"
                           : place == BARE    ? "\"${%s}\""
                                              : "${%s}",
                           name);
    return TRUE;
}

char *
script_expand(Scope *scope, const Workflow *workflow, const char *source, gboolean is_shell,
              json_t *env, GError **error)
{
    return expression_expand(scope, source, paste, &(Script){ workflow, is_shell, env }, error);
}
