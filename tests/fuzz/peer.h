/* The other end of a channel, played by a fuzzer's bytes. */
#pragma once

#include <stdint.h>

#include "wire/connection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    Connection *connection;
    Channel *channel;
    int far_end;
} Peer;

/* @data is a series of messages: a type, a length and a body, the first two a byte each. Errors
 * follow them, so that no receive waits. */
void peer_start(Peer *peer, const uint8_t *data, size_t size);
void peer_clear(Peer *peer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peer, peer_clear)

/* Makes a directory that goes when the fuzzer ends, and enters it. */
const char *enter_scratch(void);
/* Aborts unless the shell source succeeds. */
void must_run(const char *source);
