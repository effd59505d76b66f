/* What the laptop reads from a box that it cannot trust: the answers to a sync, a run's messages,
 * and a pull. The build puts the functions below in place of those that reach a link. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fs.h"
#include "base/platform.h"
#include "link/sync.h"
#include "peer.h"
#include "remote/follow.h"
#include "run/pull.h"
#include "tree/path.h"

#define SECRET "what git ignores"

Channel *open_scripted(LinkClient *client, const Fields *request,
                       GError **error) __asm__("__wrap_link_client_open");
Channel *open_nothing(LinkClient *client, const Fields *request,
                      GError **error) __asm__("__wrap_link_client_open_here");
LinkClient *no_link(Lease *lease) __asm__("__wrap_lease_link");

static Peer peer;
static char *checkout;
static Config *config;

Channel *
open_scripted(G_GNUC_UNUSED LinkClient *client, G_GNUC_UNUSED const Fields *request,
              G_GNUC_UNUSED GError **error)
{
    return channel_ref(peer.channel);
}

Channel *
open_nothing(G_GNUC_UNUSED LinkClient *client, G_GNUC_UNUSED const Fields *request,
             G_GNUC_UNUSED GError **error)
{
    return NULL;
}

LinkClient *
no_link(G_GNUC_UNUSED Lease *lease)
{
    return NULL;
}

static void
set_up(void)
{
    checkout = path_join(enter_scratch(), "checkout");
    must_run("git init -q checkout; mkdir outside; cd checkout; mkdir d; echo a >a; echo b >d/b;"
             "echo s >.gitignore; echo " SECRET " >s; ln -s ../outside l");
    g_assert_true(chdir(checkout) == 0);
    g_setenv("CRABBOX_RECONNECT_TIMEOUT", "0", TRUE);
    config = config_load(checkout, NULL, 0, NULL);
    this_link.lease_id = "cbx_000000000000";
}

static void
sync_with_peer(GError **error)
{
    g_autoptr(Fields) request = fields_new();
    Client client = { .environment = environ };

    fields_add(request, "checkout", checkout);
    sync_send(request, &client, peer.channel, peer.channel, error);
}

static void
follow_peer(GError **error)
{
    g_autoptr(LinkClient) link = link_client_new(this_link.lease_id, &(LinkRoute){ 0 });
    g_auto(Follow) follow = { .link = link, .run_id = "run_0", .streams = { -1, -1 } };

    follow_run(&follow, error);
}

static void
pull_from_peer(GError **error)
{
    static FILE *nowhere;

    nowhere = nowhere ?: fopen("/dev/null", "we");
    pull_changes(config, NULL, &(PullOptions){ .report = nowhere }, error);
}

static void
check_nothing_escaped(void)
{
    g_autoptr(GPtrArray) outside = fs_list(AT_FDCWD, "../outside");
    char sent[64 * 1024];
    gssize size = recv(peer.far_end, sent, sizeof sent, MSG_DONTWAIT);

    g_assert_cmpuint(outside->len, ==, 0);
    g_assert_null(memmem(sent, MAX(size, 0), SECRET, strlen(SECRET)));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const dialogues[])(GError **) = { sync_with_peer, follow_peer, pull_from_peer };
    g_autoptr(GError) error = NULL;

    if (size == 0)
        return 0;
    if (!checkout)
        set_up();
    peer_start(&peer, data + 1, size - 1);
    dialogues[data[0] % G_N_ELEMENTS(dialogues)](&error);
    check_nothing_escaped();
    peer_clear(&peer);
    return 0;
}
