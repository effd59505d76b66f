#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    SOCKET_BUFFER = 1024 * 1024,
};

void
fd_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

gboolean
fd_write_all(int fd, const void *data, gsize size)
{
    const char *next = data;

    while (size > 0) {
        gssize written = write(fd, next, size);
        if (written >= 0) {
            next += written;
            size -= written;
        } else if (errno == EAGAIN) {
            fd_wait(fd, POLLOUT, 0);
        } else if (errno != EINTR) {
            return FALSE;
        }
    }
    return TRUE;
}

gssize
fd_read_full(int fd, void *data, gsize size)
{
    gsize total = 0;

    while (total < size) {
        gssize got = read(fd, (char *)data + total, size - total);
        if (got == 0)
            break;
        if (got > 0)
            total += got;
        else if (errno != EINTR)
            return -1;
    }
    return (gssize)total;
}

gssize
fd_read_some(int fd, GString *text)
{
    char buffer[READ_SIZE];
    gssize got = read(fd, buffer, sizeof buffer);

    if (got > 0)
        g_string_append_len(text, buffer, got);
    return got;
}

void
fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

gboolean
fd_pipe(int ends[2])
{
    return g_unix_open_pipe(ends, FD_CLOEXEC, NULL);
}

static int
prepare_socket(int fd)
{
    int size = SOCKET_BUFFER;

    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    }
    return fd;
}

gboolean
fd_socket_pair(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return FALSE;
    prepare_socket(ends[0]);
    prepare_socket(ends[1]);
    return TRUE;
}

static int
unix_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (g_strlcpy(address->sun_path, path, sizeof address->sun_path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return prepare_socket(socket(AF_UNIX, SOCK_STREAM, 0));
}

int
fd_unix_listen(const char *path)
{
    struct sockaddr_un address;
    autofd int fd = unix_socket(path, &address);

    unlink(path);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return g_steal_fd(&fd);
}

int
fd_unix_connect(const char *path)
{
    struct sockaddr_un address;
    autofd int fd = unix_socket(path, &address);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return g_steal_fd(&fd);
}

int
fd_accept(int listener)
{
    return prepare_socket(accept(listener, NULL, NULL));
}

gint64
earliest(gint64 a, gint64 b)
{
    return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

int
fd_timeout_until(gint64 deadline)
{
    if (deadline == 0)
        return -1;
    gint64 left = (deadline - g_get_monotonic_time() + 999) / 1000;
    return (int)CLAMP(left, 0, G_MAXINT);
}

gboolean
fd_wait(int fd, short events, gint64 deadline)
{
    struct pollfd wanted = { .fd = fd, .events = events };
    int ready;

    do
        ready = poll(&wanted, 1, fd_timeout_until(deadline));
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

void
wake_init(Wake *wake)
{
    int ends[2];

    if (!fd_pipe(ends))
        g_error("out of file descriptors");
    fd_set_nonblocking(ends[0]);
    fd_set_nonblocking(ends[1]);
    *wake = (Wake){ .fd = ends[0], .write_fd = ends[1] };
}

void
wake_signal(const Wake *wake)
{
    int cause = errno;

    /* A full pipe has woken its reader already. */
    if (write(wake->write_fd, "", 1) < 0)
        errno = cause;
}

void
wake_drain(const Wake *wake)
{
    char bytes[256];

    while (read(wake->fd, bytes, sizeof bytes) == sizeof bytes)
        continue;
}

void
wake_clear(Wake *wake)
{
    fd_close(&wake->fd);
    fd_close(&wake->write_fd);
}
