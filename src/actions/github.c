#include "actions/github.h"

#include <stdio.h>

#include "actions/origin.h"
#include "actions/value.h"
#include "actions/workflow.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "config/trust.h"
#include "tree/path.h"

enum {
    GH_TIMEOUT_MS = 2 * 60 * 1000,
};

char *
github_repository(const Config *config, GError **error)
{
    const char *given = config_string(config, "actions.repo");
    g_autofree char *origin = origin_repository(config);
    g_autofree char *repository = given ? origin_parse(given) : g_strdup(origin);

    if (!repository && given)
        error_set(error, ERROR_USAGE, "%s is `%s`; give owner/name",
                  config_origin(config, "actions.repo"), given);
    else if (!repository)
        error_set(error, ERROR_USAGE,
                  "there is no origin on GitHub; name the repository with --repo or actions.repo");
    else if (g_strcmp0(repository, origin) == 0 ||
             trust_require(config, "", ARGV("actions.repo"), error))
        return g_steal_pointer(&repository);
    return NULL;
}

static char *
gh(const char *purpose, const char *const *argv, GError **error)
{
    g_auto(Capture) capture = { .timeout_ms = GH_TIMEOUT_MS };
    g_autoptr(GError) failure = NULL;

    if (!process_run(&(Spawn){ .argv = argv }, &capture, &failure)) {
        error_set(error, ERROR_AUTH, "cannot %s: %s; this needs GitHub's `gh`, logged in", purpose,
                  failure->message);
        return NULL;
    }
    if (capture.status == 0)
        return g_strdup(g_strstrip(capture.out->str));

    g_autofree char *said = text_printable(g_strstrip(capture.err->str));
    error_set(error, ERROR_AUTH, "cannot %s: gh exited %d: %s", purpose, capture.status, said);
    return NULL;
}

char *
github_registration_token(const char *repository, GError **error)
{
    g_autofree char *path =
        g_strdup_printf("repos/%s/actions/runners/registration-token", repository);
    g_autofree char *token = gh("get a token for the runner",
                                ARGV("gh", "api", "-X", "POST", path, "--jq", ".token"), error);

    if (token && !*token)
        error_set(error, ERROR_AUTH, "gh gave no token for the runner; check `gh auth status`");
    return token && *token ? g_steal_pointer(&token) : NULL;
}

/* GitHub's copy need not be in the checkout. */
static char *
workflow_path(const Config *config)
{
    return workflow_find(config) ?: g_strdup(config_string(config, "actions.workflow"));
}

Yaml *
github_workflow(const Config *config, const char *repository, const char *ref, GError **error)
{
    g_autofree char *name = workflow_path(config);
    g_autofree char *file = g_uri_escape_string(name, "/", FALSE);
    g_autofree char *at = g_uri_escape_string(ref, NULL, FALSE);
    g_autofree char *path = g_strdup_printf("repos/%s/contents/%s?ref=%s", repository, file, at);
    gsize size;

    if (!g_str_has_prefix(name, WORKFLOW_DIRECTORY) || !path_is_safe(name))
        return NULL;
    g_autofree char *encoded =
        gh("read the workflow", ARGV("gh", "api", path, "--jq", ".content"), error);
    g_autofree char *text = encoded ? (char *)g_base64_decode(encoded, &size) : NULL;
    return text ? yaml_parse(name, text, size, error) : NULL;
}

gboolean
github_dispatch(const Config *config, const char *repository, const char *ref, json_t *inputs,
                GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *name = workflow_path(config);

    if (*name == '-')
        return fail(error, ERROR_USAGE, "`%s` is no name of a workflow", name);
    g_strv_builder_add_many(builder, "gh", "workflow", "run", name, "--repo", repository, "--ref",
                            ref, NULL);
    for (void *at = json_object_iter(inputs); at; at = json_object_iter_next(inputs, at)) {
        g_autofree char *field = g_strconcat(json_object_iter_key(at), "=",
                                             json_string_value(json_object_iter_value(at)), NULL);
        g_strv_builder_add_many(builder, "-f", field, NULL);
    }
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *said = gh("dispatch the workflow", (const char *const *)argv, error);
    return said != NULL;
}

gboolean
github_dispatch_fields(const Config *config, const char *const *fields, GError **error)
{
    g_autofree char *repository =
        workflow_name(config, error) ? github_repository(config, error) : NULL;
    g_autofree char *ref = origin_ref(config);
    g_autoptr(json_t) inputs = json_object();

    if (!repository)
        return FALSE;
    for (; *fields; fields++) {
        g_auto(GStrv) halves = g_strsplit(*fields, "=", 2);
        if (!halves[0] || !*halves[0] || !halves[1])
            return fail(error, ERROR_USAGE, "-f takes key=value, not `%s`", *fields);
        value_set_text(inputs, halves[0], halves[1]);
    }
    if (!github_dispatch(config, repository, ref, inputs, error))
        return FALSE;
    printf("dispatched workflow=%s repo=%s ref=%s\n", config_string(config, "actions.workflow"),
           repository, ref);
    return TRUE;
}
