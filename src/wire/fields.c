#include "wire/fields.h"

Fields *
fields_new(void)
{
    return g_byte_array_new();
}

Fields *
fields_request(const char *service)
{
    Fields *fields = fields_new();

    fields_add(fields, "service", service);
    return fields;
}

static Fields *
fields_from(const guint8 *data, gsize size)
{
    return g_byte_array_append(fields_new(), data, size);
}

Fields *
fields_copy(const Fields *fields)
{
    return fields_from(fields->data, fields->len);
}

void
fields_add_blob(Fields *fields, const char *name, const void *data, gsize size)
{
    put_text(fields, name);
    put_blob(fields, data, size);
}

void
fields_add(Fields *fields, const char *name, const char *text)
{
    if (text)
        fields_add_blob(fields, name, text, strlen(text));
}

void
fields_add_number(Fields *fields, const char *name, gint64 number)
{
    char text[24];

    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, number);
    fields_add(fields, name, number ? text : NULL);
}

void
fields_add_list(Fields *fields, const char *name, const char *const *texts)
{
    for (; texts && *texts; texts++)
        fields_add(fields, name, *texts);
}

void
fields_add_nested(Fields *fields, const char *name, const Fields *nested)
{
    if (nested)
        fields_add_blob(fields, name, nested->data, nested->len);
}

static const guint8 *
next_named(Reader *reader, const char *name, gsize *size)
{
    while (reader_more(reader)) {
        const char *found = take_text(reader);
        const guint8 *value = take_blob(reader, size);
        if (!reader->failed && g_str_equal(found, name))
            return value;
    }
    *size = 0;
    return NULL;
}

const guint8 *
fields_blob(const Fields *fields, const char *name, gsize *size)
{
    Reader reader = reader_of(fields);

    return next_named(&reader, name, size);
}

const char *
fields_get(const Fields *fields, const char *name)
{
    gsize size;

    return (const char *)fields_blob(fields, name, &size);
}

gint64
fields_number(const Fields *fields, const char *name)
{
    const char *text = fields_get(fields, name);

    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

gboolean
fields_flag(const Fields *fields, const char *name)
{
    return fields_number(fields, name) != 0;
}

GStrv
fields_list(const Fields *fields, const char *name)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    Reader reader = reader_of(fields);
    gsize size;

    for (const guint8 *value; (value = next_named(&reader, name, &size));)
        g_strv_builder_add(list, (const char *)value);
    return g_strv_builder_end(list);
}

Fields *
fields_nested(const Fields *fields, const char *name)
{
    gsize size;
    const guint8 *value = fields_blob(fields, name, &size);

    return value ? fields_from(value, size) : NULL;
}

GPtrArray *
fields_nested_list(const Fields *fields, const char *name)
{
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    Reader reader = reader_of(fields);
    gsize size;

    for (const guint8 *value; (value = next_named(&reader, name, &size));)
        g_ptr_array_add(list, fields_from(value, size));
    return list;
}
