#include "link/changes.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "link/worktree.h"
#include "tree/path.h"

#define MS G_TIME_SPAN_MILLISECOND
/* Between two looks that events cause. Ignored files may be written without end. */
#define MIN_GAP (10 * MS)
#define MAX_GAP (30 * MS)
/* Between two looks that nothing causes. No event tells of git's index, the global ignore file,
 * `sync.extra` or a second hard link, and a sync for another command may take an event first. */
#define WATCHED_INTERVAL (1000 * MS)
#define SCANNED_INTERVAL (100 * MS)
/* Git may pause in the middle of a checkout, but it may also hold its lock for an editor. */
#define QUIET_UNDER_GIT (1000 * MS)
/* A file that never stops changing must not keep the others waiting. */
#define LONGEST_BURST (3000 * MS)

enum {
    /* After a look that found nothing, the rest is this many times as long as the look. */
    REST_FACTOR = 4,
};

typedef struct {
    Hash fingerprint; /* equal for two looks if nothing changed in between */
    gboolean differs;
    guint changes;
} Sight;

typedef struct {
    const Fields *request;
    const Client *client;
    GStrv own;
    char *git_lock;
    Wake closed;
    int events; /* our copy of the watcher's descriptor, which another thread may close; or -1 */

    Sight sight;
    gint64 changed_at, differs_since, cost;
} Vigil;

static void
vigil_clear(Vigil *vigil)
{
    g_strfreev(vigil->own);
    g_free(vigil->git_lock);
    wake_clear(&vigil->closed);
    fd_close(&vigil->events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vigil, vigil_clear)

static gboolean
is_own(const Vigil *vigil, const Entry *entry)
{
    for (char **inode = vigil->own; *inode && entry->current.kind != KIND_NONE; inode++) {
        if (g_ascii_strtoull(*inode, NULL, 10) == entry->stamp.inode)
            return TRUE;
    }
    return FALSE;
}

static Sight
compare(const Vigil *vigil, const Tree *tree)
{
    const char *known = fields_get(vigil->request, "tree") ?: "";
    Sight sight = { .fingerprint = tree->digest };
    GHashTableIter iter;
    gpointer entry;

    for (g_hash_table_iter_init(&iter, tree->changed);
         g_hash_table_iter_next(&iter, &entry, NULL);) {
        if (is_own(vigil, entry))
            continue;
        sight.fingerprint = hash_add(sight.fingerprint, entry_digest_change(entry));
        sight.changes++;
    }
    sight.differs = !g_str_equal(hash_hex(sight.fingerprint).text, known);
    return sight;
}

/* A tree that cannot be read differs: if that lasts, the sync will say why. */
static Sight
look(Vigil *vigil)
{
    g_autoptr(Worktree) worktree = worktree_get(vigil->request);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worktree->lock);
    gint64 start = g_get_monotonic_time();
    gboolean read = worktree_refresh(worktree, vigil->request, vigil->client, NULL) &&
                    tracker_hash(worktree->tracker, NULL);
    const Watcher *watcher = worktree->tracker->watcher;
    Sight sight = read ? compare(vigil, worktree->tracker->tree) : (Sight){ .differs = TRUE };

    fd_close(&vigil->events);
    if (watcher && !watcher_is_broken(watcher))
        vigil->events = fcntl(watcher_fd(watcher), F_DUPFD_CLOEXEC, 0);
    tracker_end(worktree->tracker);
    vigil->cost = g_get_monotonic_time() - start;
    return sight;
}

/* Returns whether the look found anything new. */
static gboolean
update(Vigil *vigil, gint64 now)
{
    Sight sight = look(vigil);
    gboolean news = !vigil->changed_at || !hash_equal(sight.fingerprint, vigil->sight.fingerprint);

    if (news)
        vigil->changed_at = now;
    vigil->differs_since = sight.differs ? vigil->differs_since ?: vigil->changed_at : 0;
    vigil->sight = sight;
    return news;
}

/* When a tree that differs will count as quiet, if nothing more happens. */
static gint64
settles_at(const Vigil *vigil)
{
    gint64 quiet = fields_number(vigil->request, "quiet_ms") * MS;

    if (access(vigil->git_lock, F_OK) == 0)
        return vigil->changed_at + MAX(quiet, QUIET_UNDER_GIT);
    return MIN(vigil->changed_at + quiet, vigil->differs_since + MAX(LONGEST_BURST, 10 * quiet));
}

static void
sleep_until(const Vigil *vigil, gint64 deadline, int events)
{
    struct pollfd ready[] = { { vigil->closed.fd, POLLIN }, { events, POLLIN } };

    poll(ready, G_N_ELEMENTS(ready), fd_timeout_until(deadline));
}

static void
await_next_look(const Vigil *vigil, gboolean news)
{
    gint64 now = g_get_monotonic_time(), rest = news ? 0 : REST_FACTOR * vigil->cost;
    gint64 latest = now + MAX(vigil->events < 0 ? SCANNED_INTERVAL : WATCHED_INTERVAL, rest);

    /* No event tells that git's lock has gone. */
    if (vigil->sight.differs)
        latest = MIN(settles_at(vigil), now + MAX(MAX_GAP, rest));
    sleep_until(vigil, MIN(latest, now + CLAMP(rest, MIN_GAP, MAX_GAP)), -1);
    sleep_until(vigil, latest, vigil->events);
}

gboolean
serve_changes(Channel *channel, const Fields *request, Client *client, GError **error)
{
    g_autofree char *git = git_dir(fields_get(request, "checkout") ?: "");
    g_autoptr(Fields) reply = fields_new();
    g_auto(Vigil) vigil = {
        .request = request,
        .client = client,
        .own = fields_list(request, "own"),
        .git_lock = path_join(git ?: "", "index.lock"),
        .events = -1,
    };

    wake_init(&vigil.closed);
    channel_set_wake(channel, &vigil.closed);
    while (!channel_ready(channel, 0)) {
        gint64 start = g_get_monotonic_time();
        gboolean news = update(&vigil, start);

        if (vigil.sight.differs && start >= settles_at(&vigil))
            break;
        await_next_look(&vigil, news);
    }
    channel_set_wake(channel, NULL);
    fields_add_number(reply, "changes", vigil.sight.changes);
    return channel_send(channel, MESSAGE_REPLY, reply, error);
}
