#include <fcntl.h>
#include <stdio.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/paths.h"
#include "base/process.h"
#include "config/env.h"
#include "config/trust.h"
#include "config/value.h"

static char *
write_in(const char *directory, const char *name, const char *text)
{
    char *path = g_build_filename(directory, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);

    g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

/* The home directory, which main() made, serves as the checkout. */
static Config *
load(const char *user, const char *checkout)
{
    g_autofree char *user_path = paths_user_config();
    g_autoptr(GError) error = NULL;

    g_free(write_in("/", user_path, user));
    g_free(write_in(g_get_home_dir(), ".crabbox.yaml", checkout));

    Config *config = config_load(g_get_home_dir(), NULL, 0, &error);
    g_assert_no_error(error);
    return config;
}

static void
test_table(void)
{
    const Key *const tables[] = { config_keys, job_keys, profile_keys, preset_keys };

    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const Key *key = tables[i]; key->name; key++) {
            g_autoptr(json_t) value = key->fallback ? value_from_text(key, key->fallback, NULL) : 0;
            g_test_message("%s", key->name);
            g_assert_true(key_find(tables[i], key->name) == key);
            g_assert_true(!key->fallback || (value && value_fits(key, value)));
            g_assert_true(!key->flag == !key->group);
            g_assert_nonnull(key->help);
        }
    }
}

static void
test_job_lies_between_variables_and_flags(void)
{
    g_setenv("CRABBOX_TTL", "2h", TRUE);
    g_autoptr(Config) config =
        load("jobs: {t: {label: mine, command: old}}",
             "profiles: {big: {ttl: 1h, idleTimeout: 1h, static: {user: u}}}\n"
             "jobs:\n  t: {command: make, profile: big, ttl: 3h, idleTimeout: 3h, junit: [a.xml],\n"
             "      hydrate: {actions: true, waitTimeout: 1m}, downloads: [a=b]}\n");

    g_assert_true(config_set(config, "lease.idleTimeout", "4h", NULL));
    g_assert_cmpint(config_duration(config, "lease.ttl"), ==, 2 * 3600000);

    const Job *job = config_apply_job(config, "t", NULL);
    g_assert_cmpstr(job->command, ==, "make");
    g_assert_cmpstr(job->label, ==, "mine");
    g_assert_cmpstr(job->stop, ==, "auto");
    g_assert_cmpstrv(job->downloads, ARGV("a=b"));
    g_assert_true(job->hydrate_actions && job->hydrate_wait_ms == 60000);

    g_autoptr(Config) again = config_reload(config, NULL);
    g_unsetenv("CRABBOX_TTL");
    g_assert_cmpint(config_duration(again, "lease.ttl"), ==, 3 * 3600000);
    g_assert_cmpint(config_duration(again, "lease.idleTimeout"), ==, 4 * 3600000);
    g_assert_cmpint(config_source(again, "static.user"), ==, SOURCE_PROFILE);
    g_assert_cmpstrv(config_list(again, "results.junit"), ARGV("a.xml"));
}

static void
test_bad_job_fails_only_when_run(void)
{
    g_autoptr(Config) config =
        load("", "jobs: {a: {}, b: {command: x, stop: soon}, c: {command: x, target: macos}}");

    g_assert_cmpstrv(config_job_names(config), ARGV("a", "b", "c"));
    for (const char *const *name = ARGV("a", "b", "d", "c"); *name; name++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(config_apply_job(config, *name, &error));
        g_assert_error(error, CRABBOX_ERROR, ERROR_USAGE);
    }
}

static void
test_snapshots(void)
{
    g_autoptr(Config) config = load("static: {host: h, port: 22}\nsync: {timeout: 1m}", "");
    g_autoptr(json_t) first = config_snapshot(config, "ssh");
    g_autoptr(json_t) local = config_snapshot(config, "local");
    g_autoptr(Config) stored = config_from_snapshot(first, NULL);

    g_assert_cmpstr(config_string(stored, "provider"), ==, "ssh");
    g_assert_cmpstr(config_string(stored, "static.port"), ==, "22");
    g_assert_cmpint(config_source(stored, "static.host"), ==, SOURCE_LEASE);
    g_assert_false(config_is_set(stored, "sync.timeout") || config_is_set(stored, "lease.ttl"));
    g_assert_cmpuint(json_object_size(json_object_get(local, "keys")), ==, 1);

    config_set(config, "lease.ttl", "90m", NULL);
    config_set(config, "static.port", "23", NULL);
    config_set(config, "ssh.fallbackPorts", "none", NULL);
    g_autoptr(json_t) second = config_snapshot(config, "ssh");
    g_auto(GStrv) names = config_snapshot_differences(first, second);
    g_assert_cmpstrv(names, ARGV("lease.ttl", "static.port"));
}

static void
test_presets(void)
{
    g_autoptr(Config) config = load(
        "",
        "profile: p\n"
        "profiles: {p: {presets: {words: {command: 't \"a {{v}}\" {{.Id}}', env: {V: '{{v}}'}}}}}\n"
        "presets:\n"
        "  words: {command: hidden}\n"
        "  source:\n    shell: true\n    command: printf '<%s>' {{v}} '{{v}}' \"{{v}}\"\n");
    const char *const *variables = ARGV("v=early", "v=it's \"$(x)\"");
    g_autoptr(Preset) words = config_preset(config, "words", variables, NULL);
    g_autoptr(Preset) source = config_preset(config, "source", variables, NULL);
    g_autoptr(GError) error = NULL;
    g_auto(Capture) capture = { 0 };

    g_assert_cmpstrv(words->argv, ARGV("t", "a it's \"$(x)\"", "{{.Id}}"));
    g_assert_cmpstrv(words->env, ARGV("V=it's \"$(x)\""));
    process_run(&(Spawn){ .argv = ARGV("sh", "-c", source->argv[0]) }, &capture, NULL);
    g_assert_cmpstr(capture.out->str, ==, "<it's \"$(x)\"><it's \"$(x)\"><it's \"$(x)\">");
    g_assert_null(config_preset(config, "words", NULL, &error));
    g_assert_nonnull(strstr(error->message, "--preset-var v=VALUE"));
}

static void
test_forwarding(void)
{
    g_autoptr(Config) config = load("env: {allow: ['*', 'FW_A*']}\nprofile: p\n"
                                    "profiles: {p: {env: {allow: [FW_B], FW_A2: profile}}}",
                                    "");
    g_autofree char *file = write_in(g_get_home_dir(), "e", "FW_B=file\nOTHER='open\nFW_A2=file");
    g_autofree char *bad = write_in(g_get_home_dir(), "bad", "\nFW_B='open\n");
    g_autoptr(GError) error = NULL;

    g_setenv("FW_A1", "", TRUE);
    g_setenv("FW_B", "laptop", TRUE);
    g_setenv("FW_KEY", "k", TRUE);
    g_setenv("FW_OTHER", "no", TRUE);
    config_set(config, "env.allow", "FW_KEY", NULL);

    g_auto(GStrv) variables = env_forwarded(config, ARGV(file), NULL);
    g_autofree char *described = env_describe((const char *const *)variables);
    g_assert_cmpstrv(variables, ARGV("FW_A1=", "FW_B=file", "FW_KEY=k", "FW_A2=profile"));
    g_assert_cmpstr(described, ==, "FW_A1=empty,FW_B=set,FW_KEY=set len=1 secret=true,FW_A2=set");
    g_assert_null(env_forwarded(config, ARGV(bad), &error));
    g_assert_nonnull(strstr(error->message, "bad:2: cannot read FW_B"));
}

static gboolean
may_act(const Config *config, const char *provider)
{
    g_auto(GStrv) variables = env_forwarded(config, NULL, NULL);

    return variables &&
           trust_require(config, provider,
                         ARGV("provider", "static.", "ssh.", "sync.extra", "setup", "actions."),
                         NULL);
}

static const struct {
    const char *user;
    const char *checkout;
    const char *provider;
    gboolean needs_trust;
} trust_cases[] = {
    { "", "static: {host: h}", "ssh", TRUE },
    { "", "static: {host: h}", "local", FALSE },
    { "static: {host: h}", "static: {host: h, user: u}", "ssh", FALSE },
    { "", "ssh: {key: k}", "ssh", TRUE },
    { "", "provider: local", "local", FALSE },
    { "provider: ssh", "provider: Local", "local", TRUE },
    { "provider: ssh", "jobs: {j: {command: x, provider: local}}", "local", TRUE },
    { "provider: ssh\njobs: {j: {command: x, provider: local}}", "", "local", FALSE },
    { "provider: ssh\nprofiles: {p: {provider: local}}", "profile: p", "local", TRUE },
    { "provider: ssh\nprofiles: {p: {provider: local}}", "jobs: {j: {command: x, profile: p}}",
      "local", TRUE },
    { "profile: p\nprofiles: {p: {static: {host: h}}}", "", "ssh", FALSE },
    { "", "profiles: {default: {static: {host: h}}}", "ssh", TRUE },
    { "", "setup: [{run: x}]", "local", TRUE },
    { "", "setup: [{run: x}]", "ssh", FALSE },
    { "setup: [{run: x}]", "setup: []", "local", FALSE },
    { "", "actions: {workflow: w}", "local", TRUE },
    { "sync: {extra: [a]}", "sync: {extra: [a]}", "ssh", FALSE },
    { "sync: {extra: [a]}", "sync: {extra: [b]}", "ssh", TRUE },
    { "", "env: {allow: [TRY_TOKEN]}", "ssh", TRUE },
    { "", "env: {allow: ['TRY_*']}", "ssh", TRUE },
    { "", "profiles: {default: {envAllow: [TRY_TOKEN]}}", "ssh", TRUE },
    { "", "env: {allow: ['*', UNSET_TOKEN, HOME]}", "ssh", FALSE },
    { "env: {allow: ['TRY_*']}", "env: {allow: [TRY_TOKEN]}", "ssh", FALSE },
};

/* Whatever is refused at the point of need, `crabbox trust` allows. */
static void
test_trust(void)
{
    g_setenv("TRY_TOKEN", "secret", TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(trust_cases); i++) {
        g_autoptr(Config) config = load(trust_cases[i].user, trust_cases[i].checkout);
        g_autoptr(Config) without_job = config_reload(config, NULL);
        gboolean was_trusted;

        g_test_message("%s | %s", trust_cases[i].user, trust_cases[i].checkout);
        config_apply_job(config, "j", NULL);
        g_assert_cmpint(may_act(config, trust_cases[i].provider), !=, trust_cases[i].needs_trust);
        g_assert_true(trust_grant(without_job, NULL));
        g_assert_true(may_act(config, trust_cases[i].provider));
        g_assert_true(trust_revoke(config_root(config), &was_trusted, NULL));
    }
}

static void
test_trust_covers_named_files(void)
{
    const char *root = g_get_home_dir();
    g_autoptr(Config) config = load("", "actions: {workflow: w}\n"
                                        "setup: [{run: 'sh \"my s.sh\" && ./t', inputs: [lock]}]");
    g_autofree char *path = g_build_filename(root, ".crabbox.yaml", NULL);

    for (const char *const *name = ARGV("my s.sh", "t", ".github/workflows/w.yml"); *name; name++) {
        g_free(write_in(root, *name, "one"));
        g_assert_true(trust_grant_file(root, path, NULL));
        g_free(write_in(root, "lock", *name));
        g_assert_true(may_act(config, "local"));
        g_free(write_in(root, *name, "two"));
        g_assert_false(may_act(config, "local"));
    }
}

int
main(int argc, char **argv)
{
    g_auto(GStrv) names = g_listenv();
    g_autofree char *home = g_dir_make_tmp("crabbox-XXXXXX", NULL);

    g_setenv("HOME", home, TRUE);
    for (gsize i = 0; names[i]; i++) {
        if (g_str_has_prefix(names[i], "CRABBOX_") || g_str_has_prefix(names[i], "XDG_"))
            g_unsetenv(names[i]);
    }
    /* On a developer's terminal, trust would be asked for. */
    if (!freopen("/dev/null", "r", stdin))
        return 1;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/table", test_table);
    g_test_add_func("/config/job-layer", test_job_lies_between_variables_and_flags);
    g_test_add_func("/config/bad-job", test_bad_job_fails_only_when_run);
    g_test_add_func("/config/snapshots", test_snapshots);
    g_test_add_func("/config/presets", test_presets);
    g_test_add_func("/config/forwarding", test_forwarding);
    g_test_add_func("/config/trust", test_trust);
    g_test_add_func("/config/trust-files", test_trust_covers_named_files);

    int result = g_test_run();
    fs_remove_tree(AT_FDCWD, home, NULL);
    return result;
}
