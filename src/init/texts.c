#include "init/texts.h"

#include "config/yaml.h"
#include "init/templates.h"

/* Whether YAML reads @text back as that string, after a key or in a list on one line. */
static gboolean
needs_no_quotes(const char *text, gboolean in_list)
{
    g_autofree char *line = g_strdup_printf(in_list ? "[%s]" : "key: %s", text);
    g_autoptr(Yaml) parsed = yaml_parse("", line, strlen(line), NULL);

    return parsed && parsed->count == 1 && g_strcmp0(parsed->items[0]->text, text) == 0;
}

static void
append_scalar(GString *out, const char *text, gboolean in_list)
{
    json_auto_t *string = needs_no_quotes(text, in_list) ? NULL : json_string(text);
    g_autofree char *quoted = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;

    g_string_append(out, quoted ?: text);
}

/* @key comes with its indentation. */
static void
append_string(GString *out, const char *key, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int indent = (int)strspn(key, " -") + 2;

    g_string_append_printf(out, "%s: %s", key, lines[1] ? "|-" : "");
    if (!lines[1])
        append_scalar(out, text, FALSE);
    for (gsize i = 0; lines[1] && lines[i]; i++)
        g_string_append_printf(out, "\n%*s%s", indent, "", lines[i]);
    g_string_append_c(out, '\n');
}

static void
append_list(GString *out, const char *key, const GPtrArray *items)
{
    g_string_append_printf(out, "%s: [", key);
    for (guint i = 0; i < items->len; i++)
        append_scalar(g_string_append(out, i > 0 ? ", " : ""), items->pdata[i], TRUE);
    g_string_append(out, "]\n");
}

static gboolean
has_job(const Detection *detection)
{
    return detection && detection->command->len > 0;
}

static gboolean
has_installs(const Detection *detection)
{
    return detection && detection->installs->len > 0;
}

static void
append_setup(GString *out, const Detection *detection)
{
    g_string_append(out, "\n# Steps that run on the box before a command, unless they have passed "
                         "there for the same inputs.\n");
    if (!has_installs(detection)) {
        g_string_append(out, "# setup:\n#   - run: make generate\n#     inputs: [schema/*]\n");
        return;
    }
    g_string_append(out, "setup:\n");
    for (guint i = 0; i < detection->installs->len; i++) {
        const Install *install = detection->installs->pdata[i];
        append_string(out, "  - run", install->run);
        append_list(out, "    inputs", install->inputs);
    }
}

static void
append_job(GString *out, const Detection *detection)
{
    if (!has_job(detection)) {
        g_string_append(out, "\n# Commands with a name, as in `crabbox job run test`.\n"
                             "# jobs:\n#   test:\n#     command: make test\n");
        return;
    }
    g_string_append(out, "\n# `crabbox job run detected` runs the tests.\n"
                         "jobs:\n  detected:\n    shell: true\n");
    append_string(out, "    command", detection->command->str);
    g_string_append(out, "\n# What `crabbox run --preflight` looks for on the box.\nrun:\n");
    append_list(out, "  preflightTools", detection->tools);
    if (detection->excludes->len > 0) {
        g_string_append(out, "\n# The installs write these, so the box keeps its own.\nsync:\n");
        append_list(out, "  exclude", detection->excludes);
    }
}

char *
config_text(const char *provider, const char *workflow, const Detection *detection)
{
    GString *out = g_string_new("# Crabbox's settings for this repository. `crabbox config show` "
                                "lists those in effect.\n");

    if (provider)
        append_string(g_string_append(out, "\n# What makes the boxes, for everybody here.\n"),
                      "provider", provider);
    else
        g_string_append(out, "# Your provider and host go in the file that `crabbox config path` "
                             "prints.\n");
    append_setup(out, detection);
    append_job(out, detection);
    if (workflow) {
        g_string_append(out, "\n# The workflow that prepares a workspace before its first "
                             "`crabbox run`.\nactions:\n");
        append_string(out, "  workflow", workflow);
    }
    return g_string_free(out, FALSE);
}

/* Keeps or drops the lines between the two @marker lines of @template, and drops those two. */
static char *
fill(const char *template, const char *marker, gboolean keep)
{
    g_auto(GStrv) parts = g_strsplit(template, marker, 3);

    return g_strconcat(parts[0], keep ? parts[1] : "", parts[2], NULL);
}

char *
workflow_text(const Detection *detection)
{
    return fill(WORKFLOW_TEMPLATE, "      # without setup steps\n", !has_installs(detection));
}

char *
skill_text(const Detection *detection)
{
    return fill(SKILL_TEMPLATE, "<!-- with a detected job -->\n", has_job(detection));
}
