#include "config/env.h"

#include "base/error.h"
#include "base/platform.h"
#include "config/dotenv.h"
#include "config/layers.h"

typedef struct {
    const Resolved *allow;
    GPtrArray *variables; /* NAME=value */
    GHashTable *places;   /* name -> its index in @variables, plus one */
    GPtrArray *doubtful;  /* the checkout's entries that let a credential through */
} Forwarding;

gboolean
env_is_credential(const char *name)
{
    static const char *const marks[] = { "KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH" };
    g_autofree char *upper = g_ascii_strup(name, -1);

    for (gsize i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(upper, marks[i]))
            return TRUE;
    }
    return FALSE;
}

/* The first of @entries that allows @name. A lone "*" allows nothing. */
static const char *
allowing_entry(json_t *entries, const char *name)
{
    for (gsize i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        gsize last = strlen(entry) - 1;
        if (entry[last] == '*' ? last > 0 && strncmp(entry, name, last) == 0
                               : g_str_equal(entry, name))
            return entry;
    }
    return NULL;
}

static gboolean
is_allowed(Forwarding *forwarding, const char *name)
{
    const char *entry = allowing_entry(forwarding->allow->value, name);

    if (entry && env_is_credential(name) && !allowing_entry(forwarding->allow->trusted, name) &&
        !g_ptr_array_find(forwarding->doubtful, entry, NULL))
        g_ptr_array_add(forwarding->doubtful, (gpointer)entry);
    return entry != NULL;
}

static void
put(Forwarding *forwarding, const char *name, const char *value)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(forwarding->places, name));
    char *variable = g_strconcat(name, "=", value, NULL);

    if (place > 0) {
        g_free(forwarding->variables->pdata[place - 1]);
        forwarding->variables->pdata[place - 1] = variable;
        return;
    }
    g_ptr_array_add(forwarding->variables, variable);
    g_hash_table_insert(forwarding->places, g_strdup(name),
                        GUINT_TO_POINTER(forwarding->variables->len));
}

static void
put_all(Forwarding *forwarding, const char *const *variables, gboolean only_allowed)
{
    for (gsize i = 0; variables[i]; i++) {
        gsize size = strcspn(variables[i], "=");
        g_autofree char *name = g_strndup(variables[i], size);
        if (variables[i][size] && (!only_allowed || is_allowed(forwarding, name)))
            put(forwarding, name, variables[i] + size + 1);
    }
}

static gboolean
put_file(Forwarding *forwarding, const char *path, GError **error)
{
    g_autoptr(GArray) entries = dotenv_load(path, error);

    for (guint i = 0; entries && i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        if (!is_allowed(forwarding, entry->name))
            continue;
        if (!entry->value)
            return fail(error, ERROR_USAGE, "%s:%d: cannot read %s: %s", path, entry->line,
                        entry->name, entry->problem);
        put(forwarding, entry->name, entry->value);
    }
    return entries != NULL;
}

GStrv
env_forwarded(const Config *config, const char *const *files, GError **error)
{
    const Key *key = key_find(config_keys, "env.allow");
    g_autoptr(GPtrArray) variables = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    Forwarding forwarding = { config_resolved(config, key), variables, places, doubtful };

    put_all(&forwarding, (const char *const *)environ, TRUE);
    for (gsize i = 0; files && files[i]; i++) {
        if (!put_file(&forwarding, files[i], error))
            return NULL;
    }
    put_all(&forwarding, config_profile(config)->env, FALSE);
    if (!trust_require_entries(config, key, (const char *const *)doubtful->pdata, error))
        return NULL;
    return (GStrv)g_ptr_array_free(g_steal_pointer(&variables), FALSE);
}

char *
env_describe(const char *const *variables)
{
    GString *text = g_string_new("");

    for (gsize i = 0; variables[i]; i++) {
        g_autofree char *name = g_strndup(variables[i], strcspn(variables[i], "="));
        gsize size = strlen(variables[i]) - strlen(name) - 1;
        g_string_append_printf(text, "%s%s=%s", i ? "," : "", name, size ? "set" : "empty");
        if (env_is_credential(name))
            g_string_append_printf(text, " len=%zu secret=true", size);
    }
    return g_string_free(text, FALSE);
}
