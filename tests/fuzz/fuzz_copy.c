/* What a box can send to `crabbox cp`. Whatever it is, only the destination may change. */
#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/platform.h"
#include "copy/copy.h"
#include "peer.h"

enum {
    RECORD_SEED = 4,
    OPEN_DIRECTORIES = 16,
};

static const char *const sources[] = { "a", "a/", "l" };
static const char *const destinations[] = { "to", "to/new", "to/new/" };
static const char *const names[] = { "a", "b", "l", ".git", "..", "", "l/file", "../outside" };
static const char *const contents[] = { "../outside", "../../outside", "../outside/file", ".git" };
static const char *const untouchable[] = { ".", "outside", "outside/file", "to/.git" };

static void
say_nothing(G_GNUC_UNUSED Channel *channel, G_GNUC_UNUSED const char *text)
{
}

/* Random bytes seldom make a record, so these make one of every few, from the tables above. */
static GByteArray *
as_records(const uint8_t *data, size_t size)
{
    GByteArray *script = g_byte_array_new();
    g_autoptr(GByteArray) body = g_byte_array_new();

    for (; size >= RECORD_SEED; data += RECORD_SEED, size -= RECORD_SEED) {
        RecordKind kind = data[0] % (RECORD_STREAM + 1);

        put_number(body, kind);
        put_text(body, names[data[1] % G_N_ELEMENTS(names)]);
        put_number(body, data[2] * 0x101U);
        put_number(body, (guint64)data[2] << 56);
        put_text(body, contents[data[3] % G_N_ELEMENTS(contents)]);
        if (kind != RECORD_STREAM && data[3] < 128 && body->len < 200 && size >= 2 * RECORD_SEED)
            continue;
        put_raw(script, (const guint8[]){ MESSAGE_FILES, body->len }, 2);
        put_raw(script, body->data, body->len);
        g_byte_array_set_size(body, 0);
        if (kind == RECORD_STREAM)
            put_raw(script, (const guint8[]){ MESSAGE_DATA, 1, 'x', MESSAGE_DATA, 0 }, 5);
    }
    put_raw(script, (const guint8[]){ MESSAGE_END, 0 }, 2);
    return script;
}

static int
check_mode(G_GNUC_UNUSED const char *path, const struct stat *info, int type,
           G_GNUC_UNUSED struct FTW *place)
{
    g_assert_true(type == FTW_NS || !(info->st_mode & (S_ISUID | S_ISGID)));
    return 0;
}

/* Any write to one of them would move its time, which starts at zero. */
static void
check_and_clean(void)
{
    g_autoptr(GPtrArray) made = fs_list(AT_FDCWD, "to");
    struct stat info;

    for (gsize i = 0; i < G_N_ELEMENTS(untouchable); i++) {
        g_assert_true(lstat(untouchable[i], &info) == 0 && platform_mtime(&info) == 0);
        g_assert_cmpuint(info.st_mode & 07777, ==, 0700);
    }
    nftw("to", check_mode, OPEN_DIRECTORIES, FTW_PHYS);
    for (guint i = 0; i < made->len; i++) {
        g_autofree char *path = g_build_filename("to", made->pdata[i], NULL);
        if (!g_str_equal(path, "to/.git"))
            g_assert_true(fs_remove_tree(AT_FDCWD, path, NULL));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *scratch;
    g_autoptr(GError) error = NULL;
    g_auto(Peer) peer = { 0 };

    if (!scratch) {
        scratch = enter_scratch();
        must_run("mkdir -p outside to/.git; : >outside/file; set . outside outside/file to/.git;"
                 "chmod 700 \"$@\"; touch -d @0 \"$@\"");
    }
    guint choice = size > 0 ? data[0] : 0, skip = MIN(size, 1);
    g_autoptr(GByteArray) script = choice < 192 ? as_records(data + skip, size - skip) : NULL;
    peer_start(&peer, script ? script->data : data + skip, script ? script->len : size - skip);
    g_assert_true(symlink("../outside", "to/l") == 0);

    Copy copy = {
        .channel = peer.channel,
        .source = sources[choice % G_N_ELEMENTS(sources)],
        .destination = destinations[choice / G_N_ELEMENTS(sources) % G_N_ELEMENTS(destinations)],
        .distrust = TRUE,
        .say = say_nothing,
    };
    gboolean received = copy_receive(&copy, &error);
    g_assert_true(received == !error);
    check_and_clean();
    return 0;
}
