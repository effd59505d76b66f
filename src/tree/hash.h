/* XXH3-128, for content and for whole trees. */
#pragma once

#include "wire/fields.h"

typedef struct {
    guint64 low, high;
} Hash;

typedef struct {
    char text[33];
} HashHex;

Hash hash_bytes(const void *data, gsize size);
Hash hash_text(const char *text);
gboolean hash_equal(Hash a, Hash b);
HashHex hash_hex(Hash hash);

/* A set's hash is the sum of its members', so one member comes and goes at constant cost. */
Hash hash_add(Hash sum, Hash member);
Hash hash_subtract(Hash sum, Hash member);

/* For a GHashTable whose keys point to a Hash. */
guint hash_key_hash(gconstpointer key);
gboolean hash_key_equal(gconstpointer a, gconstpointer b);

typedef struct XXH3_state_s Hasher;
Hasher *hasher_new(void);
void hasher_add(Hasher *hasher, const void *data, gsize size);
Hash hasher_result(const Hasher *hasher);
void hasher_free(Hasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hasher, hasher_free)

/* Hashes what is left to read of @fd, and copies it to @copy unless that is -1.
 * FALSE with errno set. */
gboolean hash_stream(int fd, int copy, Hash *hash);

void put_hash(GByteArray *out, Hash hash);
Hash take_hash(Reader *reader);
void fields_add_hash(Fields *fields, const char *name, Hash hash);
/* Zero when absent. */
Hash fields_hash(const Fields *fields, const char *name);
