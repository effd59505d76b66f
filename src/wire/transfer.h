/* One file's bytes on a channel: MESSAGE_DATA, then MESSAGE_END, which says whether all came. */
#pragma once

#include "wire/channel.h"

/* Sends the rest of @fd. If it is negative or cannot be read, the other end hears of that. */
gboolean transfer_send(Channel *channel, int fd, GError **error);
/* For bytes that are in hand, which it empties. */
gboolean transfer_send_bytes(Channel *channel, GByteArray *bytes, GError **error);

typedef gboolean (*TransferSink)(gpointer data, GByteArray *piece, GError **error);

gboolean transfer_receive(Channel *channel, TransferSink sink, gpointer data, gboolean *whole,
                          GError **error);
