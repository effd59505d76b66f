#include "base/note.h"

#include <unistd.h>

#include "base/fd.h"

#define ERASE_LINE "\r\033[K"

static gint64 debug_since;
static gboolean progress_shown;

/* One write, so that lines of several threads and processes never mix. */
static void G_GNUC_PRINTF(2, 0)
    emit(const char *head, const char *format, va_list args, const char *tail)
{
    g_autoptr(GString) line = g_string_new(progress_shown ? ERASE_LINE : "");

    progress_shown = FALSE;
    g_string_append(line, head);
    g_string_append_vprintf(line, format, args);
    g_string_append(line, tail);
    fd_write_all(STDERR_FILENO, line->str, line->len);
}

static gboolean
takes_escapes(int fd)
{
    return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void
note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit("", format, args, "\n");
    va_end(args);
}

void
note_debug(const char *format, ...)
{
    char head[32];
    va_list args;

    if (!note_debugging())
        return;
    g_snprintf(head, sizeof head, "[%.1f ms] ",
               (double)(g_get_monotonic_time() - debug_since) / 1000);
    va_start(args, format);
    emit(head, format, args, "\n");
    va_end(args);
}

void
note_enable_debug(void)
{
    debug_since = g_get_monotonic_time();
}

gboolean
note_debugging(void)
{
    return debug_since != 0;
}

void
note_progress(const char *format, ...)
{
    va_list args;

    if (!takes_escapes(STDERR_FILENO))
        return;
    va_start(args, format);
    emit("", format, args, "");
    va_end(args);
    progress_shown = TRUE;
}

void
note_progress_end(void)
{
    if (progress_shown)
        fd_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    progress_shown = FALSE;
}

gboolean
note_colour(int fd)
{
    const char *no_color = g_getenv("NO_COLOR");

    return takes_escapes(fd) && !(no_color && *no_color);
}
