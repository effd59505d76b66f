#include "run/plan.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "config/env.h"
#include "config/trust.h"
#include "run/follow.h"
#include "run/terminal.h"
#include "run/workspace.h"

enum {
    /* It travels in one message, with the rest of the request. */
    MAX_SCRIPT = 2 * 1024 * 1024,
};

static gboolean
check_options(const Config *config, const RunOptions *options, GError **error)
{
    gboolean has_words = options->words && options->words[0];
    gboolean has_script = options->script || options->script_stdin;
    const struct {
        gboolean clash;
        const char *why;
    } rules[] = {
        { options->script && options->script_stdin, "give --script or --script-stdin, not both" },
        { options->script_stdin && options->input,
          "--script-stdin and -i both want stdin; use --script FILE" },
        { has_script && options->shell == SHELL_ALWAYS, "--shell does not go with a script" },
        { options->no_sync && options->sync_only, "--no-sync and --sync-only leave nothing to do" },
        { options->no_sync && options->full_resync, "--full-resync is a sync; drop --no-sync" },
        { options->revision && options->staged, "give --rev or --staged, not both" },
        { options->no_sync && (options->revision || options->staged),
          "--rev and --staged say what to sync; drop --no-sync" },
        { options->sync_only && (has_script || has_words),
          "--sync-only runs nothing; drop it, or the command" },
        { options->sync_only && (options->input || options->terminal || options->serve ||
                                 options->detach || options->pull || options->timeout_ms),
          "--sync-only runs nothing, so -i, -t, --serve, --detach, --pull and --timeout do not "
          "apply" },
        { options->detach && options->input, "a run with --detach has no stdin; drop -i" },
        { options->detach && options->pull,
          "--detach does not wait for the end; use `crabbox pull` afterwards" },
        { options->detach && options->lease.stop_after &&
              !g_str_equal(options->lease.stop_after, "never"),
          "--detach does not wait for the end, so it cannot honour --stop-after" },
        { !options->sync_only && !has_script && !has_words,
          "name a command to run, as in `crabbox run -- make test`" },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (rules[i].clash)
            return fail(error, ERROR_USAGE, "%s", rules[i].why);
    }
    return (options->no_sync && !options->pull) || config_root(config) ||
           fail(error, ERROR_SYNC,
                "this directory is not in a git repository, and git decides what to sync; run `git "
                "init` here, or pass --no-sync");
}

static gboolean
read_script(RunPlan *plan, GError **error)
{
    const char *path = plan->options->script, *name = path ?: "stdin";
    autofd int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    g_autofree char *text = g_malloc(MAX_SCRIPT + 1);
    gssize size =
        path && file < 0 ? -1 : fd_read_full(path ? file : STDIN_FILENO, text, MAX_SCRIPT + 1);

    if (size < 0)
        return fail_errno(error, ERROR_USAGE, "cannot read the script %s", name);
    if (size == 0 || size > MAX_SCRIPT)
        return fail(error, ERROR_USAGE,
                    size ? "the script %s is over 2 MiB; put it in the checkout and run it by name"
                         : "the script %s is empty",
                    name);

    /* As an editor on Windows saves it. No shell would take the mark or the line ends. */
    g_autoptr(GString) script = g_string_new_len(text, size);
    const char *line_end = strchr(script->str, '\n');
    if (g_str_has_prefix(script->str, "\xef\xbb\xbf"))
        line_end = strchr(g_string_erase(script, 0, 3)->str, '\n');
    if (line_end && line_end > script->str && line_end[-1] == '\r' &&
        strlen(script->str) == script->len)
        g_string_replace(script, "\r\n", "\n", 0);

    g_autofree char *base = g_path_get_basename(path ?: "script.sh");
    fields_add_blob(plan->script, "script_text", script->str, script->len);
    fields_add(plan->script, "script_name", base);
    return TRUE;
}

static gboolean
plan_command(RunPlan *plan, GError **error)
{
    const RunOptions *options = plan->options;
    const char *const *words = options->words ?: ARGV(NULL);
    gboolean has_script = options->script || options->script_stdin;
    g_autofree char *source = has_script ? NULL : words_as_source(words, options->shell);
    g_autoptr(GStrvBuilder) shown = g_strv_builder_new();

    if (has_script)
        g_strv_builder_add(shown, options->script ?: "--script-stdin");
    g_strv_builder_addv(shown, (const char **)words);
    plan->shown = g_strv_builder_end(shown);
    fields_add(plan->command, "shell", source);
    fields_add_list(plan->command, "arg", source ? NULL : words);
    fields_add_number(plan->command, "input", options->input);
    fields_add_number(plan->command, "terminal", options->terminal);
    if (options->terminal)
        terminal_add_size(plan->command);
    return !has_script || read_script(plan, error);
}

static gboolean
plan_snapshot(RunPlan *plan, GError **error)
{
    if (!plan->options->revision && !plan->options->staged)
        return TRUE;
    plan->snapshot = snapshot_new(config_root(plan->config), plan->options->revision,
                                  config_list(plan->config, "sync.extra"), error);
    return plan->snapshot != NULL;
}

RunPlan *
run_plan_new(const Config *config, const RunOptions *options, GError **error)
{
    g_autoptr(RunPlan) plan = g_new0(RunPlan, 1);

    *plan = (RunPlan){
        .config = config, .options = options, .command = fields_new(), .script = fields_new()
    };
    if (!check_options(config, options, error) || !follow_patience(&plan->patience_ms, error) ||
        !plan_command(plan, error) || !plan_snapshot(plan, error) ||
        !(plan->variables = env_forwarded(config, NULL, error)) ||
        (!options->no_sync && !trust_require(config, "", ARGV("sync.extra"), error)))
        return NULL;
    return g_steal_pointer(&plan);
}

void
run_plan_free(RunPlan *plan)
{
    g_byte_array_unref(plan->command);
    g_byte_array_unref(plan->script);
    g_clear_pointer(&plan->snapshot, snapshot_free);
    g_strfreev(plan->shown);
    g_strfreev(plan->variables);
    g_free(plan);
}

static gboolean
has_setup(const RunPlan *plan)
{
    return !plan->options->no_sync && !plan->options->sync_only;
}

gboolean
run_plan_check_trust(const RunPlan *plan, const char *provider, GError **error)
{
    return !has_setup(plan) || trust_require(plan->config, provider, ARGV("setup"), error);
}

static void
add_variable(Fields *remote, const char *name, const char *value)
{
    g_autofree char *variable = value ? g_strconcat(name, "=", value, NULL) : NULL;

    fields_add(remote, "env", variable);
}

static void
add_variables(Fields *remote, const RunPlan *plan, const Lease *lease, const char *run_id)
{
    if (lease->provider->takes_caller_path) {
        add_variable(remote, "PATH", g_getenv("PATH"));
        add_variable(remote, "HOME", g_getenv("HOME"));
    }
    if (plan->options->terminal)
        add_variable(remote, "TERM", g_getenv("TERM") ?: "xterm");
    fields_add_list(remote, "env", (const char *const *)plan->variables);
    add_variable(remote, "CRABBOX_LEASE_ID", lease->box.id);
    add_variable(remote, "CRABBOX_RUN_ID", run_id);
    add_variable(remote, "CRABBOX_SLUG", lease->box.slug);
}

static void
add_setup(Fields *remote, const Config *config)
{
    for (const SetupStep *step = config_setup(config); step->run; step++) {
        g_autoptr(Fields) fields = fields_new();
        fields_add(fields, "run", step->run);
        fields_add_list(fields, "input", step->inputs);
        fields_add_nested(remote, "setup", fields);
    }
}

static void
add_run(Fields *remote, const RunPlan *plan, const Lease *lease, const char *run_id)
{
    const RunOptions *options = plan->options;
    gboolean at_root =
        options->at_root || g_str_equal(config_string(plan->config, "run.cwd"), "root");
    g_autofree char *subdirectory = at_root ? NULL : workspace_subdirectory(plan->config);

    fields_add(remote, "run", run_id);
    fields_add_nested(remote, "command", plan->command);
    put_raw(remote, plan->script->data, plan->script->len);
    fields_add(remote, "subdirectory", subdirectory);
    add_variables(remote, plan, lease, run_id);
    if (has_setup(plan))
        add_setup(remote, plan->config);
    fields_add_number(remote, "timeout_ms", options->timeout_ms);
    fields_add_number(remote, "patience_ms", plan->patience_ms);
    fields_add_number(remote, "serve", options->serve);
    fields_add_number(remote, "detach", options->detach);
    fields_add_number(remote, "collect", options->pull);
}

Fields *
run_plan_request(const RunPlan *plan, const Lease *lease, const char *run_id)
{
    const RunOptions *options = plan->options;
    g_autoptr(Fields) remote = fields_request(options->sync_only ? "workspace" : "run");

    fields_add_number(remote, "reclaim", options->lease.reclaim);
    if (!options->sync_only)
        add_run(remote, plan, lease, run_id);

    Fields *request = workspace_request(plan->config, remote);
    fields_add(request, "owns", options->detach ? NULL : run_id);
    if (!options->no_sync)
        workspace_add_sync(request, plan->config);
    fields_add(request, "source", plan->snapshot ? snapshot_path(plan->snapshot) : NULL);
    fields_add_number(request, "wipe", options->full_resync);
    return request;
}
