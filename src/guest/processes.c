#include "guest/processes.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/fs.h"

enum {
    GRACE_MS = 1500,
    GIVE_UP_MS = 5000,
    STEP_MS = 5,
    /* Fields of /proc/PID/stat, counted from the one after the name. */
    STATE_FIELD = 0,
    PARENT_FIELD = 1,
    BIRTH_FIELD = 19,
};

/* 0 for a process that has ended. */
static gint64
stat_field(GPid pid, guint field)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", BIRTH_FIELD + 2);

    if (g_strv_length(fields) <= field || *fields[STATE_FIELD] == 'Z')
        return 0;
    return g_ascii_strtoll(fields[field], NULL, 10);
}

gint64
process_birth(GPid pid)
{
    return stat_field(pid, BIRTH_FIELD);
}

/* Returns how many there were. */
static guint
signal_descendants(GPid ancestor, int number)
{
    g_autoptr(GPtrArray) names = fs_list_directories(AT_FDCWD, "/proc");
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    GHashTableIter iter;
    gpointer pid, above;
    guint count = 0;

    for (guint i = 0; names && i < names->len; i++) {
        GPid id = (GPid)g_ascii_strtoll(names->pdata[i], NULL, 10);
        if (id > 0)
            g_hash_table_insert(parents, GINT_TO_POINTER(id),
                                GINT_TO_POINTER(stat_field(id, PARENT_FIELD)));
    }
    g_hash_table_iter_init(&iter, parents);
    while (g_hash_table_iter_next(&iter, &pid, &above)) {
        for (guint depth = 0;
             above && GPOINTER_TO_INT(above) != ancestor && depth < g_hash_table_size(parents);
             depth++)
            above = g_hash_table_lookup(parents, above);
        if (GPOINTER_TO_INT(above) == ancestor && GPOINTER_TO_INT(pid) != getpid())
            count += kill(GPOINTER_TO_INT(pid), number) == 0;
    }
    return count;
}

guint
processes_signal_session(GPid leader, int number)
{
    g_autoptr(GPtrArray) names = fs_list_directories(AT_FDCWD, "/proc");
    guint count = 0;

    for (guint i = 0; names && i < names->len; i++) {
        GPid id = (GPid)g_ascii_strtoll(names->pdata[i], NULL, 10);
        if (id > 0 && getsid(id) == leader && process_birth(id))
            count += kill(id, number) == 0;
    }
    return count;
}

/* The supervisor leads the session. If it was killed, only the guest's own children can be found.
 */
static GPid
supervisor(void)
{
    return getsid(0) == getppid() ? getppid() : getpid();
}

gboolean
processes_any(void)
{
    return signal_descendants(supervisor(), 0) > 0;
}

void
processes_end_all(void)
{
    gint64 start = g_get_monotonic_time(), waited_ms = 0;
    int number = SIGTERM;

    while (waited_ms < GIVE_UP_MS && signal_descendants(supervisor(), number) > 0) {
        g_usleep(STEP_MS * G_TIME_SPAN_MILLISECOND);
        waited_ms = (g_get_monotonic_time() - start) / 1000;
        number = waited_ms < GRACE_MS ? 0 : SIGKILL;
    }
}
