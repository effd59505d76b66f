#include "guest/access.h"

#include <errno.h>
#include <stdlib.h>

#include "copy/copy.h"
#include "tree/path.h"
#include "wire/splice.h"

/* Well inside the time that guest_stop() gives calls to end. */
#define STOP_POLL (250 * G_TIME_SPAN_MILLISECOND)

/* Keeps a final slash or dot, which decide what is copied where. */
static char *
resolve(const Call *call)
{
    const char *path = fields_get(call->request, "path") ?: "";
    const char *home = g_getenv("HOME") ?: "/";

    if (call->workspace)
        return g_build_filename(call->workspace->root, *path ? path : ".", NULL);
    if (path_is_within(path, "~"))
        path += 1 + (path[1] == '/');
    else if (*path == '/')
        return g_strdup(path);
    return g_build_filename(home, *path ? path : ".", NULL);
}

/* On the laptop's own disk, a copy could go on finding what it has just made. */
static gboolean
check_apart(const char *source, const char *destination, GError **error)
{
    g_autofree char *whole = g_canonicalize_filename(destination, "/");
    g_autofree char *parent = g_path_get_dirname(whole);
    g_autofree char *from = realpath(source, NULL);
    g_autofree char *to = realpath(destination, NULL) ?: realpath(parent, NULL);

    return !from || !to || !g_file_test(from, G_FILE_TEST_IS_DIR) || !path_is_within(to, from) ||
           fail(error, ERROR_USAGE, "cannot copy %s into itself: a local box shares this disk",
                from);
}

static void
say(Channel *channel, const char *text)
{
    channel_notify(channel, FALSE, "%s", text);
}

gboolean
serve_copy(Call *call, GError **error)
{
    g_autofree char *path = resolve(call);
    const char *other = fields_get(call->request, "other") ?: "";
    gboolean upload = fields_flag(call->request, "upload");
    Copy copy = {
        .channel = call->channel,
        .source = upload ? other : path,
        .destination = upload ? path : other,
        .follow_links = fields_flag(call->request, "follow_links"),
        .say = say,
    };

    if (guest.local && !check_apart(copy.source, copy.destination, error))
        return FALSE;
    if (!upload)
        return copy_send(&copy, error);
    return copy_receive(&copy, error) && channel_send(call->channel, MESSAGE_REPLY, NULL, error);
}

gboolean
serve_tunnel(Call *call, GError **error)
{
    guint16 port = (guint16)fields_number(call->request, "port");
    autofd int socket = loopback_socket(AF_INET, port, LOOPBACK_CONNECT);
    int cause = errno;

    /* Where a server that was told "localhost" often ends up. */
    if (socket < 0)
        socket = loopback_socket(AF_INET6, port, LOOPBACK_CONNECT);
    if (socket < 0)
        return fail(error, ERROR_REMOTE, "cannot reach port %u on the box: %s; is its server up?",
                    port, g_strerror(cause));
    splice_socket(call->channel, socket, NULL);
    return TRUE;
}

gboolean
serve_stay(Call *call, GError **error)
{
    if (!channel_send(call->channel, MESSAGE_REPLY, NULL, error))
        return FALSE;
    while (!channel_ready(call->channel, g_get_monotonic_time() + STOP_POLL)) {
        if (g_atomic_int_get(&guest.stopping))
            return fail(error, ERROR_NOT_FOUND, "the box was stopped, or reached its time limit");
    }
    return TRUE;
}
