/* The findings of `doctor`, to which providers add their own. */
#pragma once

#include <glib.h>

typedef enum {
    CHECK_OK,
    CHECK_WARNING,
    CHECK_SKIP,
    CHECK_MISSING,
    CHECK_FAILED,
} CheckStatus;

typedef struct {
    CheckStatus status;
    const char *name;
    char *message; /* of a problem, it ends with what to do */
} Check;

typedef GPtrArray Checkup; /* of Check */

Checkup *checkup_new(void);
/* @name must outlive @checkup. */
void checkup_add(Checkup *checkup, CheckStatus status, const char *name, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Looks for @program in PATH; @package is what to install if it is not there. */
gboolean checkup_tool(Checkup *checkup, const char *program, const char *package);
gboolean checkup_passed(const Checkup *checkup);
const char *check_status_name(CheckStatus status);
