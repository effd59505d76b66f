#include "config/key.h"

const Key *
key_find(const Key *table, const char *name)
{
    for (const Key *key = table; key->name; key++) {
        if (g_str_equal(key->name, name) || words_contain(key->aliases, name))
            return key;
    }
    return NULL;
}

gsize
words_next(const char **words)
{
    if (!*words)
        return 0;
    *words += strspn(*words, " ");
    return strcspn(*words, " ");
}

gboolean
words_contain(const char *words, const char *word)
{
    for (gsize size; (size = words_next(&words)); words += size) {
        if (strncmp(words, word, size) == 0 && word[size] == '\0')
            return TRUE;
    }
    return FALSE;
}

char *
words_as_choice(const char *words)
{
    GString *text = g_string_new("");

    for (gsize size; (size = words_next(&words)); words += size) {
        if (text->len > 0)
            g_string_append(text, words[size] ? ", " : " or ");
        g_string_append_len(text, words, (gssize)size);
    }
    return g_string_free(text, FALSE);
}
