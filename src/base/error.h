/* Errors. A code below 256 is also the exit code of the command that it ends. */
#pragma once

#include <glib.h>

#define CRABBOX_ERROR (crabbox_error_quark())
GQuark crabbox_error_quark(void);

typedef enum {
    ERROR_FAILED = 1,
    ERROR_USAGE = 2, /* flags, config, trust, an unsupported feature */
    ERROR_AUTH = 3,
    ERROR_NOT_FOUND = 4, /* an unknown or vanished lease or run, an identity mismatch */
    ERROR_NOT_READY = 5, /* an unreachable box, a provider's bad reply or timeout */
    ERROR_SYNC = 6,
    ERROR_REMOTE = 7, /* a step on the box other than the command, a failed release */
    ERROR_INTERRUPTED = 130,
    ERROR_LOST = 256,       /* the connection broke; the same request may be made again */
    ERROR_UNHYDRATED = 257, /* the run needs a hydration that its workspace has not had */
    ERROR_CLOSED = 258,     /* the other end closed the channel on purpose */
} ErrorCode;

void error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of errno, which it leaves as it was. */
void error_set_errno(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline gboolean
error_false(void)
{
    return FALSE;
}

/* Set *error and give FALSE. Macros, so that analysers see the result. */
#define fail(...) (error_set(__VA_ARGS__), error_false())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_false())

static inline gboolean
error_is(const GError *error, int code)
{
    return error && error->domain == CRABBOX_ERROR && error->code == code;
}

int error_exit_code(const GError *error);
