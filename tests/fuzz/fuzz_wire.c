/* Frames, compression and fields, as either end reads them from the pipe. */
#include <signal.h>
#include <sys/socket.h>

#include "peer.h"
#include "tree/hash.h"

static void
read_as_fields(const Fields *fields)
{
    g_auto(GStrv) list = fields_list(fields, "a");
    g_autoptr(GPtrArray) nested = fields_nested_list(fields, "a");

    g_assert_cmpuint(g_strv_length(list), ==, nested->len);
    g_assert_cmpstr(list[0], ==, fields_get(fields, "a"));
    fields_number(fields, "a");
    fields_hash(fields, "a");
}

static gboolean
serve(Channel *channel, const Fields *request, G_GNUC_UNUSED gpointer data, GError **error)
{
    g_auto(Message) message = { 0 };

    read_as_fields(request);
    while (channel_receive(channel, &message, error)) {
        read_as_fields(message.body);
        channel_send(channel, MESSAGE_REPLY, NULL, NULL);
    }
    return FALSE;
}

static void
tell_done(gpointer queue)
{
    g_async_queue_push(queue, queue);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GAsyncQueue *done;
    int ends[2];

    done = done ?: g_async_queue_new();
    (void)signal(SIGPIPE, SIG_IGN);
    g_assert_true(fd_socket_pair(ends));

    ConnectionOptions options = { serve, read_as_fields, done, tell_done };
    connection_unref(connection_start(ends[0], ends[0], &options));
    fd_write_all(ends[1], data, size);
    shutdown(ends[1], SHUT_WR);
    g_async_queue_pop(done);
    fd_close(&ends[1]);
    return 0;
}
