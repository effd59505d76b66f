/* Against the real ssh, which only prints its config here and connects to nothing. */
#include <fcntl.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/process.h"
#include "provider/openssh.h"

static char *directory;

static void
write_file(const char *name, const char *text, int mode)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    g_assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, mode, NULL));
}

/* The settings that ssh ends up with, from our words and the user's @config. */
static char *
effective(const SshTarget *target, const char *config)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_auto(Capture) capture = { 0 };

    write_file("config", config, 0600);
    g_auto(GStrv) argv = openssh_argv(target, &error);
    g_assert_no_error(error);
    g_strv_builder_add_many(words, "ssh", "-G", NULL);
    g_strv_builder_addv(words, (const char **)argv + 1);
    g_auto(GStrv) asking = g_strv_builder_end(words);
    g_assert_true(process_run(&(Spawn){ .argv = (const char *const *)asking }, &capture, NULL));
    g_assert_cmpint(capture.status, ==, 0);
    return g_strconcat("\n", capture.out->str, NULL);
}

#define assert_has(text, part) g_assert_nonnull(strstr(text, part))
#define assert_lacks(text, part) g_assert_null(strstr(text, part))

static void
test_defaults(void)
{
    g_autofree char *settings = effective(&(SshTarget){ .host = "box" }, "User me\nPort 2200\n");

    assert_has(settings, "\nuser me\n");
    assert_has(settings, "\nport 2200\n");
    assert_has(settings, "\nstricthostkeychecking accept-new\n");
    assert_has(settings, "\nbatchmode no\n");
    assert_has(settings, "\nciphers aes128-gcm@openssh.com,chacha20");
}

static void
test_the_users_choices_hold(void)
{
    g_autofree char *settings =
        effective(&(SshTarget){ .host = "box", .user = "other", .port = "23" },
                  "User me\nStrictHostKeyChecking yes\nConnectTimeout 77\nServerAliveInterval 3\n"
                  "Ciphers aes256-ctr,aes128-gcm@openssh.com\n");

    assert_has(settings, "\nuser other\n");
    assert_has(settings, "\nport 23\n");
    assert_has(settings, "\nstricthostkeychecking true\n");
    assert_has(settings, "\nconnecttimeout 77\n");
    assert_has(settings, "\nserveraliveinterval 3\n");
    assert_has(settings, "\nciphers aes256-ctr,aes128-gcm@openssh.com\n");
}

static void
test_nothing_is_forwarded(void)
{
    g_autofree char *settings =
        effective(&(SshTarget){ .host = "box" },
                  "ForwardAgent yes\nForwardX11 yes\nLocalForward 8000 localhost:80\n"
                  "RemoteForward 9000 localhost:90\nRemoteCommand tmux\nRequestTTY force\n"
                  "StrictHostKeyChecking no\n");

    assert_has(settings, "\nforwardagent no\n");
    assert_has(settings, "\nforwardx11 no\n");
    assert_has(settings, "\nrequesttty false\n");
    assert_has(settings, "\nstricthostkeychecking accept-new\n");
    assert_lacks(settings, "\nlocalforward");
    assert_lacks(settings, "\nremoteforward");
    assert_lacks(settings, "tmux");
}

static void
test_text_never_becomes_an_option(void)
{
    const SshTarget refused[] = {
        { .host = "-oUser=x" },
        { .host = "a b" },
        { .host = "a;b" },
        { .host = "$(x)" },
        { .host = "" },
        { .host = "box", .user = "-v" },
        { .host = "box", .user = "`x`" },
        { .host = "box", .port = "22 -v" },
        { .host = "box", .fallback_ports = ARGV("0") },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(openssh_argv(&refused[i], &error));
        g_assert_error(error, CRABBOX_ERROR, ERROR_USAGE);
    }
    g_autofree char *settings =
        effective(&(SshTarget){ .host = "box", .key = "-oUser=x" }, "User me\n");
    assert_has(settings, "\nuser me\n");
}

static void
test_explanations(void)
{
    static const struct {
        const char *said;
        int code;
        const char *advice;
    } cases[] = {
        { "ssh: connect to host box port 22: Connection refused", ERROR_NOT_READY, "ssh box true" },
        { "me@box: Permission denied (publickey).", ERROR_AUTH, "authorized_keys" },
        { "Host key verification failed.", ERROR_AUTH, "known_hosts" },
        { "Offending ED25519 key in /my hosts:3\r\nHost key for [box]:23 has changed and you have "
          "requested strict checking.\r\nHost key verification failed.",
          ERROR_NOT_FOUND, "ssh-keygen -R '[box]:23' -f '/my hosts'" },
        { "something else", ERROR_NOT_READY, "something else" },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        error_set(&error, ERROR_NOT_READY, "cannot connect: %s", cases[i].said);
        openssh_explain(&(SshTarget){ .host = "box" }, &error);
        g_assert_error(error, CRABBOX_ERROR, cases[i].code);
        assert_has(error->message, cases[i].advice);
    }
}

/* ssh finds its config through the account, so only a wrapper can give it another. */
static void
put_wrapper_on_path(void)
{
    g_autofree char *real = g_find_program_in_path("ssh");
    g_autofree char *script =
        g_strdup_printf("#!/bin/sh\nexec '%s' -F '%s/config' \"$@\"\n", real, directory);
    g_autofree char *path = g_strconcat(directory, ":", g_getenv("PATH"), NULL);

    g_assert_nonnull(real);
    write_file("ssh", script, 0700);
    g_setenv("PATH", path, TRUE);
}

int
main(int argc, char **argv)
{
    directory = g_dir_make_tmp("crabbox-ssh-XXXXXX", NULL);
    g_test_init(&argc, &argv, NULL);
    put_wrapper_on_path();
    g_test_add_func("/openssh/defaults", test_defaults);
    g_test_add_func("/openssh/users-choices", test_the_users_choices_hold);
    g_test_add_func("/openssh/nothing-forwarded", test_nothing_is_forwarded);
    g_test_add_func("/openssh/no-options", test_text_never_becomes_an_option);
    g_test_add_func("/openssh/explanations", test_explanations);

    int code = g_test_run();
    fs_remove_tree(AT_FDCWD, directory, NULL);
    g_free(directory);
    return code;
}
