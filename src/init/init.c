#include "init/init.h"

#include <stdio.h>

#include "base/error.h"
#include "base/note.h"
#include "base/process.h"
#include "config/trust.h"
#include "init/targets.h"
#include "init/texts.h"
#include "provider/provider.h"

static gboolean
github_reads(const char *workflow)
{
    return g_utf8_validate(workflow, -1, NULL) &&
           g_regex_match_simple("^\\.github/workflows/[^/\\p{C}]+\\.ya?ml$", workflow, 0, 0);
}

static gboolean
add_skills(GPtrArray *targets, const char *root, const InitOptions *options, const char *text,
           GError **error)
{
    const char *const *usual = ARGV(INIT_SKILL);

    for (const char *const *path = *options->skills ? options->skills : usual; *path; path++) {
        if (!g_str_has_suffix(*path, "/crabbox/SKILL.md") &&
            !g_str_equal(*path, "crabbox/SKILL.md"))
            return fail(error, ERROR_USAGE,
                        "--skill %s must end in crabbox/SKILL.md, the name that agents look for",
                        *path);
        if (!targets_add(targets, root, *path, text, error))
            return FALSE;
    }
    return TRUE;
}

/* The config comes first. */
static GPtrArray *
plan_targets(const char *root, const InitOptions *options, const Detection *detection,
             GError **error)
{
    const Provider *provider = options->provider ? provider_find(options->provider, error) : NULL;
    g_autofree char *hydrates = target_name(root, options->workflow);

    if (options->provider && !provider)
        return NULL;
    if (hydrates && !github_reads(hydrates)) {
        note("the config will not name %s: only a .yml or .yaml file in .github/workflows can run",
             hydrates);
        g_clear_pointer(&hydrates, g_free);
    }

    g_autofree char *config = config_text(provider ? provider->name : NULL, hydrates, detection);
    g_autofree char *workflow = workflow_text(detection);
    g_autofree char *skill = skill_text(detection);
    g_autoptr(GPtrArray) targets = targets_new();
    if (!targets_add(targets, root, options->config, config, error) ||
        !targets_add(targets, root, options->workflow, workflow, error) ||
        !add_skills(targets, root, options, skill, error))
        return NULL;
    return g_steal_pointer(&targets);
}

static void
explain_config(const char *root, const Target *config)
{
    g_autofree char *other = g_build_filename(root, "crabbox.yaml", NULL);

    if (g_str_equal(config->name, ".crabbox.yaml") && g_file_test(other, G_FILE_TEST_EXISTS))
        note("crabbox.yaml is read too; where both set a key, .crabbox.yaml wins");
    else if (!g_strv_contains(ARGV(".crabbox.yaml", "crabbox.yaml"), config->name))
        note("%s is read only when CRABBOX_CONFIG names it", config->name);
}

static void
report(const GPtrArray *targets, const Detection *detection, gboolean dry_run)
{
    for (guint i = 0; i < targets->len; i++) {
        const Target *target = targets->pdata[i];
        printf("%s %s\n", dry_run ? "would write" : "wrote", target->path);
        if (dry_run && i == 0)
            printf("\n%s\n", target->text);
    }
    if (detection && detection->command->len > 0)
        puts("detected job: crabbox job run detected");
    else if (detection)
        puts("detected no runnable project commands; the config shows how to add a job");
}

gboolean
init_checkout(const char *root, const InitOptions *options, GError **error)
{
    g_autoptr(Detection) detection = options->detect ? detect(root, error) : NULL;
    g_autoptr(GPtrArray) targets =
        options->detect && !detection ? NULL : plan_targets(root, options, detection, error);

    if (!targets || (!options->force && !targets_check_new(targets, error)) ||
        (!options->dry_run && !targets_write(targets, error)))
        return FALSE;

    const Target *config = targets->pdata[0];
    g_autoptr(GError) why = NULL;
    report(targets, detection, options->dry_run);
    explain_config(root, config);
    if (!options->dry_run && !trust_grant_file(root, config->path, &why))
        note("the config is not trusted yet (%s); run `crabbox trust`", why->message);
    return TRUE;
}
