#include "tree/limits.h"

#include "base/error.h"
#include "base/text.h"

enum {
    NAMED_DIRECTORIES = 5,
};

static void
count(Tally *tally, const Entry *entry)
{
    if (entry->current.kind != KIND_NONE) {
        tally->files++;
        tally->bytes += entry->stamp.size;
    }
}

Tally
tally_entries(const GPtrArray *entries)
{
    Tally tally = { 0 };

    for (guint i = 0; i < entries->len; i++)
        count(&tally, entries->pdata[i]);
    return tally;
}

static char *
top_directory(const char *path)
{
    const char *first = strchr(path, '/');

    return first ? g_strndup(path, (strchr(first + 1, '/') ?: first) - path) : g_strdup(".");
}

static int
largest_first(gconstpointer a, gconstpointer b, gpointer by_count)
{
    const Tally *one = a, *other = b;
    guint64 first = by_count ? one->files : one->bytes,
            second = by_count ? other->files : other->bytes;

    return first == second ? strcmp(one->path, other->path) : first < second ? 1 : -1;
}

static void
clear_tally(gpointer tally)
{
    g_free(((Tally *)tally)->path);
}

GArray *
tally_directories(const GPtrArray *entries, gboolean by_count)
{
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *tallies = g_array_new(FALSE, FALSE, sizeof(Tally));

    g_array_set_clear_func(tallies, clear_tally);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        g_autofree char *directory = top_directory(entry->path);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, directory));

        if (entry->current.kind == KIND_NONE)
            continue;
        if (!place) {
            Tally tally = { .path = g_steal_pointer(&directory) };
            place = g_array_append_val(tallies, tally)->len;
            g_hash_table_insert(places, tally.path, GUINT_TO_POINTER(place));
        }
        count(&g_array_index(tallies, Tally, place - 1), entry);
    }
    g_array_sort_with_data(tallies, largest_first, GINT_TO_POINTER(by_count));
    return tallies;
}

static gboolean
reaches(guint64 amount, const Fields *limits, const char *name)
{
    return fields_flag(limits, name) && amount >= (guint64)fields_number(limits, name);
}

static char *
describe(const GPtrArray *entries, Tally total, gboolean by_count)
{
    g_autoptr(GArray) directories = tally_directories(entries, by_count);
    g_autofree char *size = text_size(total.bytes);
    GString *text = g_string_new("");

    g_string_printf(text, "%" G_GUINT64_FORMAT " file%s, %s; the most is in", total.files,
                    text_plural(total.files), size);
    for (guint i = 0; i < MIN(directories->len, NAMED_DIRECTORIES); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "",
                               g_array_index(directories, Tally, i).path);
    return g_string_free(text, FALSE);
}

gboolean
limits_check(const Fields *limits, const GPtrArray *entries, char **warning, GError **error)
{
    Tally total = tally_entries(entries);
    gboolean too_many = reaches(total.files, limits, "fail_files");
    gboolean many = reaches(total.files, limits, "warn_files");

    if (too_many || reaches(total.bytes, limits, "fail_bytes")) {
        g_autofree char *what = describe(entries, total, too_many);
        return fail(error, ERROR_SYNC,
                    "this sync reaches %s: %s. Exclude what the box does not need (`crabbox "
                    "sync-plan` shows more), or pass --force-sync-large",
                    too_many ? "sync.failFiles" : "sync.failBytes", what);
    }
    if (many || reaches(total.bytes, limits, "warn_bytes")) {
        g_autofree char *what = describe(entries, total, many);
        *warning = g_strconcat("warning: large sync: ", what, NULL);
    }
    return TRUE;
}
