#include "mirror/dialogue.h"

enum {
    FIELDS_LIMIT = 1024 * 1024 * 1024,
};

gboolean
dialogue_send(Channel *channel, const Fields *fields, GError **error)
{
    if (fields->len == 0)
        return channel_send(channel, MESSAGE_GIT_LAST, NULL, error);
    for (guint sent = 0;;) {
        GByteArray piece = { fields->data + sent, MIN(fields->len - sent, MESSAGE_BULK) };
        sent += piece.len;
        if (sent == fields->len)
            return channel_send(channel, MESSAGE_GIT_LAST, &piece, error);
        if (!channel_send(channel, MESSAGE_GIT_PIECE, &piece, error))
            return FALSE;
    }
}

gboolean
dialogue_receive_piece(Channel *channel, Message *piece, GError **error)
{
    if (!channel_receive(channel, piece, error))
        return FALSE;
    return piece->type == MESSAGE_GIT_PIECE || piece->type == MESSAGE_GIT_LAST ||
           fail_malformed(error, "git message");
}

Fields *
dialogue_receive(Channel *channel, GError **error)
{
    g_autoptr(Fields) fields = fields_new();
    g_auto(Message) piece = { 0 };

    while (piece.type != MESSAGE_GIT_LAST) {
        if (!dialogue_receive_piece(channel, &piece, error))
            return NULL;
        if (fields->len > FIELDS_LIMIT) {
            fail_malformed(error, "git state of over 1 GiB");
            return NULL;
        }
        put_raw(fields, piece.body->data, piece.body->len);
    }
    return g_steal_pointer(&fields);
}
