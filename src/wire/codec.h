/* Writing values as bytes, and the one bounds-checked reader of all received and stored bytes. */
#pragma once

#include <glib.h>

/* Numbers are LEB128. A blob is its size, its bytes and a NUL, so that text reads in place. */
void put_number(GByteArray *out, guint64 number);
void put_raw(GByteArray *out, const void *data, gsize size);
void put_blob(GByteArray *out, const void *data, gsize size);
void put_text(GByteArray *out, const char *text);

/* After a read that does not fit, @failed stays set and every read gives zero or empty, so a
 * caller checks once, before it acts on what it read. Results point into the input. */
typedef struct {
    const guint8 *next;
    gsize left;
    gboolean failed;
} Reader;

Reader reader_of(const GByteArray *bytes);
gboolean reader_more(const Reader *reader);
guint64 take_number(Reader *reader);
void take_raw(Reader *reader, void *out, gsize size);
const guint8 *take_blob(Reader *reader, gsize *size);
/* Fails on a NUL inside the text. */
const char *take_text(Reader *reader);

/* Sets the error for bytes that the other end should never have sent, and returns FALSE. */
gboolean fail_malformed(GError **error, const char *what);
