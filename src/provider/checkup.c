#include "provider/checkup.h"

static void
check_free(gpointer data)
{
    Check *check = data;

    g_free(check->message);
    g_free(check);
}

Checkup *
checkup_new(void)
{
    return g_ptr_array_new_with_free_func(check_free);
}

void
checkup_add(Checkup *checkup, CheckStatus status, const char *name, const char *format, ...)
{
    Check *check = g_new(Check, 1);
    va_list args;

    va_start(args, format);
    *check = (Check){ .status = status, .name = name, .message = g_strdup_vprintf(format, args) };
    va_end(args);
    g_ptr_array_add(checkup, check);
}

gboolean
checkup_tool(Checkup *checkup, const char *program, const char *package)
{
    g_autofree char *path = g_find_program_in_path(program);

    if (path)
        checkup_add(checkup, CHECK_OK, program, "%s", path);
    else
        checkup_add(checkup, CHECK_MISSING, program, "not in PATH; install %s", package);
    return path != NULL;
}

gboolean
checkup_passed(const Checkup *checkup)
{
    for (guint i = 0; i < checkup->len; i++) {
        const Check *check = checkup->pdata[i];

        if (check->status == CHECK_MISSING || check->status == CHECK_FAILED)
            return FALSE;
    }
    return TRUE;
}

const char *
check_status_name(CheckStatus status)
{
    static const char *const names[] = { "ok", "warning", "skip", "missing", "failed" };

    return names[status];
}
