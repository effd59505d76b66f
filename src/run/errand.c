#include "run/errand.h"

#include <unistd.h>

#include "base/text.h"
#include "remote/follow.h"
#include "remote/workspace.h"

enum {
    MAX_ANSWER = 64 * 1024,
};

static void
keep_answer(Follow *follow, int stream, const guint8 *bytes, gsize size)
{
    GString *answer = follow->data;

    if (stream == LOG_STDOUT && answer->len + size <= MAX_ANSWER)
        g_string_append_len(answer, (const char *)bytes, (gssize)size);
}

static Fields *
make_request(const Config *config, const Lease *lease, const char *const *words, const char *run_id)
{
    g_autoptr(Fields) remote = fields_request("run");
    g_autoptr(Fields) command = fields_new();
    g_autofree char *path = g_strconcat("PATH=", g_getenv("PATH"), NULL);

    fields_add_list(command, "arg", words);
    fields_add(remote, "run", run_id);
    fields_add_nested(remote, "command", command);
    fields_add(remote, "env", lease->provider->takes_caller_path ? path : NULL);
    fields_add_number(remote, "serve", TRUE);
    return workspace_request(config, remote);
}

char *
errand_run(const Config *config, Lease *lease, const char *const *words, gboolean *passed,
           GError **error)
{
    g_autofree char *run_id = text_random_id("run_", 12);
    g_autoptr(Fields) request = make_request(config, lease, words, run_id);
    g_autoptr(GString) answer = g_string_new("");
    g_auto(Follow) follow = {
        .link = lease_link(lease),
        .run_id = run_id,
        .start = request,
        .streams = { -1, STDERR_FILENO },
        .output = keep_answer,
        .data = answer,
    };

    if (!follow_run(&follow, error))
        return NULL;
    *passed = follow_conclude(follow.result) == 0;
    return text_printable(answer->str);
}
