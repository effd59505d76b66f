#include "config/input.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

GString *
input_read(const char *path, gsize limit, GError **error)
{
    autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) text = g_string_new("");
    char piece[4096];
    gssize size = -1;

    while (fd >= 0 && (size = fd_read_full(fd, piece, sizeof piece)) > 0) {
        if (g_string_append_len(text, piece, size)->len > limit) {
            g_autofree char *most = text_size(limit);
            error_set(error, ERROR_USAGE, "%s is larger than %s", path, most);
            return NULL;
        }
    }
    if (size < 0) {
        error_set_errno(error, ERROR_USAGE, "cannot read %s", path);
        return NULL;
    }
    return g_steal_pointer(&text);
}
