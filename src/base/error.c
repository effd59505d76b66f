#include "base/error.h"

#include <errno.h>

GQuark
crabbox_error_quark(void)
{
    return g_quark_from_static_string("crabbox-error");
}

void
error_set(GError **error, int code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CRABBOX_ERROR, code, format, args));
    va_end(args);
}

void
error_set_errno(GError **error, int code, const char *format, ...)
{
    int cause = errno;
    va_list args;

    va_start(args, format);
    char *what = g_strdup_vprintf(format, args);
    va_end(args);
    /* Not g_strerror: it loads iconv modules, which a static guest cannot. */
    const char *reason = cause == ENOSPC ? "the disk is full" : strerror(cause);
    g_set_error(error, CRABBOX_ERROR, code, "%s: %s", what, reason);
    g_free(what);
    errno = cause;
}

int
error_exit_code(const GError *error)
{
    if (error->domain != CRABBOX_ERROR || error->code <= 0)
        return ERROR_FAILED;
    return error->code > 255 ? ERROR_NOT_READY : error->code;
}
