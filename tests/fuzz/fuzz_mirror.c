/* What a box can say to the git mirror, and the index's two encodings. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "base/fs.h"
#include "mirror/dialogue.h"
#include "mirror/index.h"
#include "mirror/source.h"
#include "wire/connection.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);

static char *root;
static char *family;
static char *head;
static MirrorSource *source;
static Manifest manifest;
static const MirrorSettings settings = { .enabled = TRUE, .manifest = &manifest };
static Channel *channel;
static Index *checked_out;

static gboolean
discard(Channel *from, G_GNUC_UNUSED const Fields *request, G_GNUC_UNUSED gpointer data,
        G_GNUC_UNUSED GError **error)
{
    g_auto(Message) message = { 0 };

    while (channel_receive(from, &message, NULL))
        continue;
    return TRUE;
}

static void
remove_repository(void)
{
    fs_remove_tree(AT_FDCWD, root, NULL);
}

static void
set_up(void)
{
    const char *script = "git init -q; git config user.name T; git config user.email t@invalid;"
                         "for f in a b c; do echo $f >$f; git add $f; git commit -qm $f; done";
    g_auto(Capture) capture = { 0 };
    g_autoptr(Fields) request = fields_request("sync");
    int ends[2];

    (void)signal(SIGPIPE, SIG_IGN);
    g_setenv("GIT_CONFIG_GLOBAL", "/dev/null", TRUE);
    root = g_dir_make_tmp(NULL, NULL);
    Spawn spawn = { .argv = ARGV("sh", "-ec", script), .directory = root };
    if (atexit(remove_repository) != 0 || !process_run(&spawn, &capture, NULL) ||
        !fd_socket_pair(ends))
        abort();
    connection_start(ends[0], ends[0], &(ConnectionOptions){ discard });
    channel =
        connection_open(connection_start(ends[1], ends[1], &(ConnectionOptions){ 0 }), request);

    manifest.rules = rules_new(NULL, NULL);
    manifest.repositories = g_ptr_array_new();
    source = mirror_source_new(root);
    const char *fingerprint = mirror_source_fingerprint(source, &settings, NULL);
    family = g_strndup(fingerprint, strcspn(fingerprint, "-"));
    head = git_line(&(Git){ .root = root }, ARGV("rev-parse", "HEAD"));
    checked_out = index_of_commit(&(Git){ .root = root }, head, OID_SHA1, NULL);
}

static void
check_delta(const Index *index)
{
    g_autoptr(GByteArray) delta = index_delta(checked_out, index);
    g_autoptr(Index) again = index_apply(checked_out, reader_of(delta), NULL);

    g_free(index_digest(index));
}

/* Random bytes would never name the family, without which a ledger is not read. */
static void
wrap_as_ledger(Fields *have, const guint8 *data, size_t size)
{
    g_autoptr(Fields) ledger = fields_new();
    g_autoptr(Fields) repository = fields_new();

    fields_add(ledger, "family", family);
    fields_add(ledger, "tip", head);
    put_raw(ledger, data, size);
    fields_add_nested(repository, "ledger", ledger);
    fields_add_nested(have, "repository", repository);
}

static void
say(MessageType type, gboolean as_ledger, const guint8 *data, size_t size)
{
    g_auto(Message) message = { type, fields_new() };

    if (as_ledger)
        wrap_as_ledger(message.body, data, size);
    else
        put_raw(message.body, data, size);
    mirror_source_answer(source, &settings, &message, channel, NULL);
}

int
LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    if (!root)
        set_up();
    if (size < 2)
        return 0;

    const guint8 *rest = data + 1;
    g_autoptr(GBytes) bytes = g_bytes_new_static(rest, size - 1);
    g_autoptr(Index) index = NULL;
    /* The two that start git are slow, so few first bytes lead to them. */
    if (data[0] == 'H' || data[0] == 'L')
        say(MESSAGE_GIT_HAVE, data[0] == 'L', rest, size - 1);
    else if (data[0] % 4 == 0)
        say(MESSAGE_GIT_NEED, FALSE, rest, size - 1);
    else if (data[0] % 4 == 1)
        index = index_apply(checked_out, (Reader){ .next = rest, .left = size - 1 }, NULL);
    else
        index = index_parse(bytes, data[0] % 4 == 2 ? OID_SHA1 : OID_SHA256, NULL);
    if (index)
        check_delta(index);
    return 0;
}
