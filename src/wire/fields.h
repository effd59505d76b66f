/* Named values in a message. A name may repeat, which makes a list. An absent name, or one in
 * malformed bytes or in NULL, reads as NULL, 0 or empty; unknown names are passed over. */
#pragma once

#include "wire/codec.h"

typedef GByteArray Fields;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fields, g_byte_array_unref)

Fields *fields_new(void);
/* A request for one of the services of docs/protocol.md. */
Fields *fields_request(const char *service);
Fields *fields_copy(const Fields *fields);

/* NULL and 0 add nothing. */
void fields_add(Fields *fields, const char *name, const char *text);
void fields_add_number(Fields *fields, const char *name, gint64 number);
void fields_add_list(Fields *fields, const char *name, const char *const *texts);
void fields_add_blob(Fields *fields, const char *name, const void *data, gsize size);
void fields_add_nested(Fields *fields, const char *name, const Fields *nested);

/* These point into @fields. */
const char *fields_get(const Fields *fields, const char *name);
const guint8 *fields_blob(const Fields *fields, const char *name, gsize *size);
gint64 fields_number(const Fields *fields, const char *name);
gboolean fields_flag(const Fields *fields, const char *name);

/* These are the caller's to free. */
GStrv fields_list(const Fields *fields, const char *name);
Fields *fields_nested(const Fields *fields, const char *name);
GPtrArray *fields_nested_list(const Fields *fields, const char *name);
