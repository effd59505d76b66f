#include "run/bundle.h"

#include "base/error.h"
#include "base/note.h"
#include "config/env.h"
#include "config/show.h"
#include "lease/history_print.h"

#define OURS "crabbox-artifacts/"

Archive *
bundle_new(const char *root, const char *run_id)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    g_autofree char *name = g_strdup_printf("%s-%s.tar.gz", run_id, time);

    return archive_new(root, "captures", name);
}

static gboolean
add_text(Archive *bundle, const char *name, const char *text, gsize size, GError **error)
{
    autofd int fd = archive_add(bundle, name, FALSE, error);

    return fd >= 0 &&
           (fd_write_all(fd, text, size) || fail_errno(error, ERROR_FAILED, "cannot add %s", name));
}

/* Takes @value. */
static gboolean
add_json(Archive *bundle, const char *name, json_t *value, GError **error)
{
    g_autofree char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(12));

    json_decref(value);
    return add_text(bundle, name, text, strlen(text), error);
}

static void
sort_chunk(const LogChunk *chunk, gpointer data)
{
    GString **streams = data;

    g_string_append_len(streams[chunk->stream != LOG_STDOUT], (const char *)chunk->data,
                        (gssize)chunk->size);
}

static gboolean
add_logs(Archive *bundle, const char *run_id, GError **error)
{
    g_autoptr(GString) out = g_string_new(""), err = g_string_new("");

    return run_log_replay(run_id, sort_chunk, (GString *[]){ out, err }, error) &&
           add_text(bundle, OURS "stdout.log", out->str, out->len, error) &&
           add_text(bundle, OURS "stderr.log", err->str, err->len, error);
}

void
bundle_finish(const RunPlan *plan, const RunRecord *record, Verdict *verdict)
{
    Archive *bundle = verdict->evidence;
    g_autofree char *variables = env_describe((const char *const *)plan->variables);
    g_autofree char *config = config_show_text(plan->config, FALSE);
    g_autoptr(GError) error = NULL;

    if (!add_logs(bundle, record->id, &error) ||
        !add_json(bundle, OURS "crabbox-run.json", run_to_json(record), &error) ||
        !add_json(bundle, OURS "timings.json", verdict_timings(verdict), &error) ||
        !add_text(bundle, OURS "env.redacted.txt", g_strdelimit(variables, ",", '\n'),
                  strlen(variables), &error) ||
        !add_text(bundle, OURS "config.redacted.txt", config, strlen(config), &error) ||
        !verdict_pack(verdict, "failure-bundle", bundle, &error))
        note("warning: %s", error->message);
}
