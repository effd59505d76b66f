#include "config/suggest.h"

#include "base/error.h"

#define LONGEST (sizeof((Suggestion *)NULL)->best - 1)

static gboolean
same(char one, char other)
{
    return g_ascii_tolower(one) == g_ascii_tolower(other);
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the letter case. */
static guint
edit_distance(const char *a, gsize a_size, const char *b, gsize b_size)
{
    guint cost[LONGEST + 1][LONGEST + 1];

    for (gsize i = 0; i <= a_size; i++) {
        for (gsize j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (guint)(i + j);
                continue;
            }
            guint best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_size][b_size];
}

void
suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    gsize typed = strlen(suggestion->word);
    gsize size = strlen(candidate);

    if (typed < 2 || typed > LONGEST || size > LONGEST)
        return;

    guint limit = (guint)CLAMP(typed / 3, 1, 3);
    guint distance = edit_distance(suggestion->word, typed, candidate, size);
    if (typed >= 3 && strstr(candidate, suggestion->word))
        distance = MIN(distance, limit);
    if (distance <= limit && (!suggestion->best[0] || distance < suggestion->distance)) {
        g_strlcpy(suggestion->best, candidate, sizeof suggestion->best);
        suggestion->distance = distance;
    }
}

char *
suggestion_text(const Suggestion *suggestion, const char *prefix, const char *otherwise)
{
    if (!suggestion->best[0])
        return g_strdup(otherwise);
    return g_strdup_printf("; did you mean %s%s?", prefix, suggestion->best);
}

void
suggest_name(GError **error, const char *what, const char *name, const char *const *names)
{
    Suggestion suggestion = { .word = name };

    for (gsize i = 0; names[i]; i++)
        suggestion_offer(&suggestion, names[i]);

    g_autofree char *all = g_strjoinv(", ", (char **)names);
    g_autofree char *known = g_strconcat("; the config has ", *all ? all : "none", NULL);
    g_autofree char *hint = suggestion_text(&suggestion, "", known);
    error_set(error, ERROR_USAGE, "unknown %s \"%s\"%s", what, name, hint);
}
