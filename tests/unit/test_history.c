#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/paths.h"
#include "base/process.h"
#include "lease/db.h"
#include "lease/history.h"
#include "lease/presence.h"
#include "provider/names.h"

static RunRecord *
begin(const char *lease_id, const char *const *command)
{
    Lease lease = { .box = { .id = (char *)lease_id, .slug = "slug" }, .provider = providers[0] };
    g_autoptr(GError) error = NULL;
    RunRecord *run = history_begin(&lease, "/root", command, "label", ARGV("KEY=sesame!"), &error);

    g_assert_no_error(error);
    return run;
}

static RunState
state_of(const char *id)
{
    g_autoptr(RunRecord) run = history_find(id, NULL);

    g_assert_nonnull(run);
    return run->state;
}

static void
test_a_run_comes_back_as_it_went_in(void)
{
    g_autoptr(RunRecord) run = begin("one", ARGV("echo", "", "a b\n\xff", "-k=sesame!"));

    run->sync_ms = 3;
    run->results = g_strdup("{\"tests\":2}");
    g_assert_true(history_end(run, 7, NULL, NULL));

    g_autoptr(RunRecord) found = history_find(run->id, NULL);
    g_assert_cmpstrv(found->command, ARGV("echo", "", "a b\n\xff", "-k=${KEY}"));
    g_assert_cmpint(found->state, ==, RUN_FAILED);
    g_assert_cmpint(found->exit_code, ==, 7);
    g_assert_cmpint(found->sync_ms, ==, 3);
    g_assert_cmpstr(found->label, ==, "label");
    g_assert_cmpstr(found->results, ==, "{\"tests\":2}");
}

static void
test_a_run_without_a_client_has_failed(void)
{
    RunRecord *run = begin("two", ARGV("sleep"));
    g_autofree char *id = g_strdup(run->id);

    g_assert_cmpint(state_of(id), ==, RUN_RUNNING);
    run_record_free(run);
    g_assert_cmpint(state_of(id), ==, RUN_FAILED);
}

static void
test_a_detached_run_lasts_as_long_as_its_box(void)
{
    RunRecord *run = begin("three", ARGV("sleep"));
    g_autofree char *id = g_strdup(run->id);

    g_assert_true(history_detach(run, NULL));
    run_record_free(run);
    g_assert_true(history_box_stopped("another", NULL));
    g_assert_cmpint(state_of(id), ==, RUN_RUNNING);
    g_assert_true(history_box_stopped("three", NULL));
    g_assert_cmpint(state_of(id), ==, RUN_FAILED);
}

static char *
run_with_log(guint64 claimed_size)
{
    g_autoptr(RunRecord) run = begin("logs", ARGV("echo"));
    RunLog *log = run_log_new(run->id, NULL);

    run_log_append(log, LOG_STDOUT, "x", 1);
    run->log = run_log_close(log);
    run->log.stored = claimed_size;
    g_assert_true(history_end(run, 0, NULL, NULL));
    return g_strdup(run->id);
}

static void
test_retention(void)
{
    g_autofree char *oldest = run_with_log(1);
    g_autofree char *large = run_with_log(200U << 20);
    g_autofree char *newest = run_with_log(200U << 20);
    g_autoptr(GError) error = NULL;

    g_assert_true(history_prune(NULL));
    g_assert_cmpuint(run_log_size(oldest) + run_log_size(large), ==, 0);
    g_assert_cmpuint(run_log_size(newest), >, 0);
    g_assert_cmpint(state_of(oldest), ==, RUN_SUCCEEDED);

    g_assert_true(
        db_run("INSERT INTO runs (seq, id, state) VALUES (200000, 'far', 'failed')", NULL, NULL));
    g_assert_true(history_prune(NULL));
    g_assert_cmpuint(run_log_size(newest), ==, 0);
    g_assert_null(history_find(newest, &error));
    g_assert_error(error, CRABBOX_ERROR, ERROR_NOT_FOUND);
}

static void
test_keeping_warm_bounds_the_write_ahead_log(void)
{
    g_autofree char *path = paths_state("state.db-wal", NULL);
    struct stat info;

    for (int i = 0; i < 300; i++) {
        g_autoptr(RunRecord) run = begin("warm", ARGV("true"));

        g_assert_true(history_end(run, 0, NULL, NULL));
        db_keep_warm();
        g_assert_cmpint(stat(path, &info), ==, 0);
        g_assert_cmpint(info.st_size, <, 1024 * 1024);
    }
    g_assert_cmpuint(info.st_mode & 0777, ==, 0600);
}

static void
test_presence_nests(void)
{
    g_assert_true(presence_enter("here", NULL));
    g_assert_true(presence_enter("here", NULL));
    presence_leave("here");
    g_assert_true(presence_anyone("here"));
    g_assert_false(presence_anyone("there"));
    presence_leave("here");
    g_assert_false(presence_anyone("here"));
}

static void
test_names(void)
{
    g_autofree char *normal = slug_normalize("--My  Box_2.é");
    g_autofree char *slug = slug_generate("a");
    g_autofree char *name = resource_name("a", slug);

    g_assert_cmpstr(normal, ==, "my-box-2");
    /* FNV-1a of "a" is e40c292c, which is 12 modulo 14, and 0 modulo 8 after the division. */
    g_assert_cmpstr(name, ==, "crabbox-tidal-barnacle-e40c292c");
    g_assert_true(lease_id_is_valid("cbx_0123456789ab"));
    g_assert_false(lease_id_is_valid("cbx_0123456789a/"));
}

int
main(int argc, char **argv)
{
    g_autofree char *state = g_dir_make_tmp("crabbox-history-XXXXXX", NULL);

    g_setenv("XDG_STATE_HOME", state, TRUE);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/history/round-trip", test_a_run_comes_back_as_it_went_in);
    g_test_add_func("/history/orphan", test_a_run_without_a_client_has_failed);
    g_test_add_func("/history/detached", test_a_detached_run_lasts_as_long_as_its_box);
    g_test_add_func("/history/retention", test_retention);
    g_test_add_func("/history/keep-warm", test_keeping_warm_bounds_the_write_ahead_log);
    g_test_add_func("/history/presence", test_presence_nests);
    g_test_add_func("/history/names", test_names);

    int code = g_test_run();
    fs_remove_tree(AT_FDCWD, state, NULL);
    return code;
}
