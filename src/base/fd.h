/* Descriptors. All that are made here close on exec. Failures leave their cause in errno. */
#pragma once

#include <glib.h>

/* Closes *@fd unless it is negative, sets it to -1 and keeps errno. */
void fd_close(int *fd);
#define autofd __attribute__((cleanup(fd_close)))

/* Also waits on a descriptor that is non-blocking. */
gboolean fd_write_all(int fd, const void *data, gsize size);
/* Reads until @size bytes or the end; returns how many, or -1. */
gssize fd_read_full(int fd, void *data, gsize size);
/* Appends one read's worth to @text; returns what read(2) did. */
gssize fd_read_some(int fd, GString *text);

void fd_set_nonblocking(int fd);
gboolean fd_pipe(int ends[2]);
gboolean fd_socket_pair(int ends[2]);
int fd_unix_listen(const char *path);
int fd_unix_connect(const char *path);
int fd_accept(int listener);

/* The poll(2) timeout that ends at a monotonic @deadline; 0 stands for no deadline. */
int fd_timeout_until(gint64 deadline);
/* The sooner of two such deadlines. */
gint64 earliest(gint64 a, gint64 b);
/* Waits for @events on @fd; FALSE once @deadline has passed. */
gboolean fd_wait(int fd, short events, gint64 deadline);

/* Lets another thread or a signal handler end a poll(2) on @fd. */
typedef struct {
    int fd;
    int write_fd;
} Wake;

void wake_init(Wake *wake);
void wake_signal(const Wake *wake);
void wake_drain(const Wake *wake);
void wake_clear(Wake *wake);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wake, wake_clear)
