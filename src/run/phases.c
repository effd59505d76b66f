#include "run/phases.h"

#include "lease/print.h"

#define MARK "CRABBOX_PHASE:"

enum {
    MAX_LINE = 128,
    MAX_PHASES = 1000,
};

typedef struct {
    char text[MAX_LINE + 1]; /* its start */
    gsize length;
} Line;

struct Phases {
    Line lines[2];
    json_t *list;
    gint64 last_began;
};

Phases *
phases_new(void)
{
    Phases *phases = g_new0(Phases, 1);

    phases->list = json_array();
    return phases;
}

void
phases_free(Phases *phases)
{
    json_decref(phases->list);
    g_free(phases);
}

static void
time_last(const Phases *phases)
{
    json_t *last = json_array_get(phases->list, json_array_size(phases->list) - 1);

    if (last)
        json_object_set_new(last, "ms",
                            json_integer((g_get_monotonic_time() - phases->last_began) / 1000));
}

static void
end_line(Phases *phases, Line *line)
{
    line->text[line->length] = '\0';
    line->length = 0;
    if (!g_str_has_prefix(line->text, MARK) || json_array_size(phases->list) >= MAX_PHASES)
        return;

    const char *name = g_strstrip(line->text + strlen(MARK));
    if (!*name)
        return;
    time_last(phases);
    json_array_append_new(phases->list, json_pack("{so}", "name", json_text(name)));
    phases->last_began = g_get_monotonic_time();
}

void
phases_scan(Phases *phases, gboolean is_stderr, const guint8 *bytes, gsize size)
{
    Line *line = &phases->lines[is_stderr];

    for (const guint8 *end = bytes + size; bytes < end;) {
        const guint8 *newline = memchr(bytes, '\n', end - bytes);
        gsize kept = MIN((gsize)((newline ?: end) - bytes), MAX_LINE - line->length);

        memcpy(line->text + line->length, bytes, kept);
        line->length += kept;
        if (newline)
            end_line(phases, line);
        bytes = newline ? newline + 1 : end;
    }
}

json_t *
phases_finish(Phases *phases)
{
    end_line(phases, &phases->lines[0]);
    end_line(phases, &phases->lines[1]);
    time_last(phases);
    return json_array_size(phases->list) > 0 ? phases->list : NULL;
}
