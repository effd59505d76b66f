#include "wire/codec.h"

#include "base/error.h"

void
put_number(GByteArray *out, guint64 number)
{
    guint8 bytes[10];
    guint length = 0;

    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (guint8)(number | 0x80);
    bytes[length++] = (guint8)number;
    g_byte_array_append(out, bytes, length);
}

void
put_raw(GByteArray *out, const void *data, gsize size)
{
    g_byte_array_append(out, data, size);
}

void
put_blob(GByteArray *out, const void *data, gsize size)
{
    put_number(out, size);
    put_raw(out, data, size);
    put_raw(out, "", 1);
}

void
put_text(GByteArray *out, const char *text)
{
    put_blob(out, text, strlen(text));
}

Reader
reader_of(const GByteArray *bytes)
{
    return bytes ? (Reader){ .next = bytes->data, .left = bytes->len } : (Reader){ 0 };
}

gboolean
reader_more(const Reader *reader)
{
    return reader->left > 0 && !reader->failed;
}

static const guint8 *
advance(Reader *reader, guint64 size)
{
    const guint8 *start = reader->next;

    if (reader->failed || size == 0 || size > reader->left) {
        reader->failed = TRUE;
        return NULL;
    }
    reader->next += size;
    reader->left -= size;
    return start;
}

guint64
take_number(Reader *reader)
{
    guint64 number = 0;
    const guint8 *byte;

    for (int shift = 0; shift < 64 && (byte = advance(reader, 1)); shift += 7) {
        number |= (guint64)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return number;
    }
    reader->failed = TRUE;
    return 0;
}

void
take_raw(Reader *reader, void *out, gsize size)
{
    const guint8 *bytes = advance(reader, size);

    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

const guint8 *
take_blob(Reader *reader, gsize *size)
{
    guint64 length = take_number(reader);
    const guint8 *bytes = advance(reader, length + 1);

    reader->failed = !bytes || bytes[length] != '\0';
    *size = reader->failed ? 0 : length;
    return reader->failed ? (const guint8 *)"" : bytes;
}

const char *
take_text(Reader *reader)
{
    gsize size;
    const char *text = (const char *)take_blob(reader, &size);

    reader->failed |= strlen(text) != size;
    return reader->failed ? "" : text;
}

gboolean
fail_malformed(GError **error, const char *what)
{
    return fail(error, ERROR_REMOTE, "the other end sent a malformed %s", what);
}
