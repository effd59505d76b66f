#include "actions/version.h"

enum {
    PARTS = 3,
};

typedef struct {
    guint64 parts[PARTS];
    int count; /* before the first wildcard */
} Version;

/* Returns where it ends; NULL if there is none at @text. */
static const char *
parse(const char *text, Version *version)
{
    *version = (Version){ 0 };
    text += *text == 'v';
    for (int i = 0; i < PARTS; i++) {
        if (g_ascii_isdigit(*text) && version->count == i)
            version->parts[version->count++] = g_ascii_strtoull(text, (char **)&text, 10);
        else if (*text && strchr("xX*", *text))
            text++;
        else
            return NULL;
        if (*text != '.' || i == PARTS - 1)
            break;
        text++;
    }
    return text;
}

char *
version_find(const char *text)
{
    const char *start = text + strcspn(text, G_CSET_DIGITS);
    Version version;
    const char *end = parse(start, &version);

    return end && (!*end || g_ascii_isspace(*end) || *end == '+') ? g_strndup(start, end - start)
                                                                  : NULL;
}

static int
compare(const Version *one, const Version *other, int count)
{
    for (int i = 0; i < count; i++) {
        if (one->parts[i] != other->parts[i])
            return one->parts[i] < other->parts[i] ? -1 : 1;
    }
    return 0;
}

int
version_compare(const char *one, const char *other)
{
    Version first, second;

    parse(one, &first);
    parse(other, &second);
    return compare(&first, &second, PARTS);
}

/* 1 or 0, and -1 if @symbol is no operator. A part that @bound leaves out matches anything. */
static int
satisfies(const Version *version, const char *symbol, const Version *bound)
{
    int order = compare(version, bound, bound->count), fixed;

    if (g_str_equal(symbol, "^"))
        fixed = bound->parts[0] ? 1 : bound->parts[1] ? 2 : PARTS;
    else if (g_str_equal(symbol, "~"))
        fixed = 2;
    else if (g_str_equal(symbol, "~="))
        fixed = bound->count - 1;
    else if (g_str_equal(symbol, "!="))
        return order != 0;
    else if (!*symbol || g_str_equal(symbol, "=") || g_str_equal(symbol, "=="))
        return order == 0;
    else if (strchr("<>", *symbol) && (!symbol[1] || g_str_equal(symbol + 1, "=")))
        return order == 0 ? symbol[1] == '=' : (order < 0) == (*symbol == '<');
    else
        return -1;
    return order >= 0 && compare(version, bound, MIN(fixed, bound->count)) == 0;
}

/* The same for bounds that must all hold. */
static int
satisfies_all(const Version *version, const char *at)
{
    int all = 1;

    while (*(at += strspn(at, " ,"))) {
        g_autofree char *symbol = g_strndup(at, strspn(at, "<>=!~^-"));
        Version bound;

        at += strlen(symbol);
        at = parse(at + strspn(at, " "), &bound);
        if (!at || (*at && !strchr(" ,", *at)))
            return -1;
        int one = satisfies(version,
                            g_str_has_prefix(at, " - ") ? ">="
                            : g_str_equal(symbol, "-")  ? "<="
                                                        : symbol,
                            &bound);
        if (one < 0)
            return -1;
        all &= one;
    }
    return all;
}

static int
satisfies_any(const char *text, const char *range)
{
    g_auto(GStrv) choices = g_strsplit(range, "||", -1);
    int any = !*range;
    Version version;

    parse(text, &version);
    for (char **choice = choices; *choice; choice++) {
        int one = satisfies_all(&version, *choice);
        if (one < 0)
            return -1;
        any |= one;
    }
    return any;
}

gboolean
version_is_range(const char *range)
{
    return satisfies_any("0", range) >= 0;
}

gboolean
version_matches(const char *version, const char *range)
{
    return satisfies_any(version, range) > 0;
}

gboolean
version_is_exact(const char *range)
{
    Version version;
    const char *end = parse(range, &version);

    return end && !*end && version.count == PARTS;
}
