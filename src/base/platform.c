#include "base/platform.h"

#include <sys/resource.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

static gpointer
find_self(G_GNUC_UNUSED gpointer unused)
{
#ifdef __APPLE__
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? realpath(path, NULL) : NULL;
#else
    return g_file_read_link("/proc/self/exe", NULL);
#endif
}

const char *
platform_self(void)
{
    static GOnce once = G_ONCE_INIT;
    const char *path = g_once(&once, find_self, NULL);

    return path ? path : "crabbox";
}

void
platform_spawn_close_from(posix_spawn_file_actions_t *actions, int first)
{
#ifdef __GLIBC__
    posix_spawn_file_actions_addclosefrom_np(actions, first);
#else
    for (int fd = first; fd < MIN(getdtablesize(), 1024); fd++)
        posix_spawn_file_actions_addclose(actions, fd);
#endif
}

gint64
platform_mtime(const struct stat *info)
{
    return (gint64)((guint64)info->st_mtim.tv_sec * 1000000000 + info->st_mtim.tv_nsec);
}

gint64
platform_ctime(const struct stat *info)
{
    return (gint64)((guint64)info->st_ctim.tv_sec * 1000000000 + info->st_ctim.tv_nsec);
}

void
platform_lift_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 10240));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void
platform_tune_allocator(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 2);
    /* Frames come and go at a high rate; mapping each afresh would cost its page faults. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

void
platform_trim_memory(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
