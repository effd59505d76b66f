#include "peer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/process.h"

enum {
    FINAL_ERRORS = 4,
    FIRST_CONTROL_FRAME = 253,
};

static char *scratch;

static void
put_frame(GByteArray *frames, guint8 type, const uint8_t *body, guint32 size)
{
    const guint32 numbers[] = { size, 1 };

    put_raw(frames, numbers, sizeof numbers);
    put_raw(frames, (const guint8[]){ type, 0 }, 2);
    put_raw(frames, body, size);
}

void
peer_start(Peer *peer, const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) frames = g_byte_array_new();
    g_autoptr(Fields) request = fields_new();
    int ends[2];

    (void)signal(SIGPIPE, SIG_IGN);
    g_assert_true(fd_socket_pair(ends));
    peer->far_end = ends[1];
    peer->connection = connection_start(ends[0], ends[0], &(ConnectionOptions){ 0 });
    peer->channel = connection_open(peer->connection, request);
    while (size >= 2) {
        size_t length = MIN(data[1], size - 2);
        if (data[0] != MESSAGE_REQUEST && data[0] < FIRST_CONTROL_FRAME)
            put_frame(frames, data[0], data + 2, length);
        data += 2 + length;
        size -= 2 + length;
    }
    for (int i = 0; i < FINAL_ERRORS; i++)
        put_frame(frames, MESSAGE_ERROR, NULL, 0);
    fd_write_all(peer->far_end, frames->data, frames->len);
}

void
peer_clear(Peer *peer)
{
    channel_unref(peer->channel);
    fd_close(&peer->far_end);
    connection_finish(peer->connection);
}

static void
remove_scratch(void)
{
    fs_remove_tree(AT_FDCWD, scratch, NULL);
}

const char *
enter_scratch(void)
{
    scratch = g_dir_make_tmp("crabbox-fuzz-XXXXXX", NULL);
    g_assert_true(scratch && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
    g_setenv("HOME", scratch, TRUE);
    g_setenv("XDG_CONFIG_HOME", scratch, TRUE);
    g_setenv("XDG_STATE_HOME", scratch, TRUE);
    return scratch;
}

void
must_run(const char *source)
{
    g_auto(Capture) capture = { 0 };

    g_assert_true(process_run(&(Spawn){ .argv = ARGV("sh", "-ec", source) }, &capture, NULL));
    g_assert_cmpint(capture.status, ==, 0);
}
