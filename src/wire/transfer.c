#include "wire/transfer.h"

static gboolean
send_end(Channel *channel, gboolean whole, GError **error)
{
    g_autoptr(Fields) end = fields_new();

    fields_add_number(end, "whole", whole);
    return channel_send(channel, MESSAGE_END, end, error);
}

gboolean
transfer_send(Channel *channel, int fd, GError **error)
{
    g_autoptr(GByteArray) piece = g_byte_array_new();
    gssize got = MESSAGE_BULK;

    while (got == MESSAGE_BULK) {
        got = fd_read_full(fd, g_byte_array_set_size(piece, MESSAGE_BULK)->data, MESSAGE_BULK);
        if (!channel_flush(channel, MESSAGE_DATA, g_byte_array_set_size(piece, MAX(got, 0)), 0,
                           error))
            return FALSE;
    }
    return send_end(channel, got >= 0, error);
}

gboolean
transfer_send_bytes(Channel *channel, GByteArray *bytes, GError **error)
{
    return channel_flush(channel, MESSAGE_DATA, bytes, 0, error) && send_end(channel, TRUE, error);
}

gboolean
transfer_receive(Channel *channel, TransferSink sink, gpointer data, gboolean *whole,
                 GError **error)
{
    g_auto(Message) message = { 0 };

    while (channel_receive(channel, &message, error)) {
        if (message.type == MESSAGE_END) {
            *whole = fields_flag(message.body, "whole");
            return TRUE;
        }
        if (message.type != MESSAGE_DATA)
            return fail_malformed(error, "piece of a file");
        if (!sink(data, message.body, error))
            return FALSE;
    }
    return FALSE;
}
