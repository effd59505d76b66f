#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/platform.h"
#include "base/process.h"

enum {
    PIPE_SIZE = 1024 * 1024,
};

/* As on a system with larger pages, where a pipe holds this much from the start. */
static int
fill_a_large_pipe(void)
{
    g_autofree char *bytes = g_malloc0(PIPE_SIZE);

#ifdef F_SETPIPE_SZ
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE);
#endif
    _exit(!fd_write_all(STDOUT_FILENO, bytes, PIPE_SIZE));
}

static void
test_all_output_is_collected(void)
{
    for (int i = 0; i < 20; i++) {
        g_auto(Capture) capture = { 0 };

        g_assert_true(process_run(&(Spawn){ ARGV(platform_self(), "fill") }, &capture, NULL));
        g_assert_cmpuint(capture.out->len, ==, PIPE_SIZE);
    }
}

static void
test_a_background_writer_is_not_waited_for(void)
{
    g_auto(Capture) capture = { 0 };

    g_assert_true(process_run(&(Spawn){ ARGV("sh", "-c", "echo up; yes >&2 &") }, &capture, NULL));
    g_assert_cmpstr(capture.out->str, ==, "up\n");
}

int
main(int argc, char **argv)
{
    if (g_strcmp0(argv[1], "fill") == 0)
        return fill_a_large_pipe();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/process/all-output", test_all_output_is_collected);
    g_test_add_func("/process/background", test_a_background_writer_is_not_waited_for);
    return g_test_run();
}
