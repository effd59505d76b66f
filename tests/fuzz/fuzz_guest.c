/* What the guest reads: a sync, a pull, and a client's messages to a run. No command is started. */
#include <fcntl.h>
#include <unistd.h>

#include "base/fs.h"
#include "guest/guest.h"
#include "guest/runs.h"
#include "peer.h"
#include "tree/path.h"

#define RUN_ID "run_0"

static void
set_up(void)
{
    guest.box = path_join(enter_scratch(), "box");
    guest.program = g_strdup("/nonexistent/guest");
    guest.local = TRUE;
    guest.workspaces = g_ptr_array_new();
    must_run("mkdir -p box/" GUEST_DIR " outside");
    g_assert_true(chdir("box/" GUEST_DIR) == 0);
    runs_recover();
}

/* A run without a process, which stays for as long as the fuzzer does. */
static void
reset_run(void)
{
    static Run *run;
    gboolean fresh;

    if (!run) {
        run = runs_claim(RUN_ID, &fresh, NULL);
        spool_append(run->spool, STDOUT_FILENO, (const guint8 *)"output", strlen("output"));
    }
    g_byte_array_set_size(run->input, 0);
}

/* Begins with the flight that the guest agrees with, which no fuzzer would guess. */
static GByteArray *
with_agreeing_start(const Fields *request, const uint8_t *data, size_t size)
{
    Workspace *workspace = workspace_open(request, NULL);
    g_autoptr(Fields) start = fields_new();
    GByteArray *script = g_byte_array_new();

    fields_add_hash(start, "base",
                    workspace->tracker ? workspace->tracker->tree->digest : (Hash){ 0 });
    put_raw(script, (const guint8[]){ MESSAGE_SYNC, start->len }, 2);
    put_raw(script, start->data, start->len);
    put_raw(script, data, size);
    return script;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const services[] = { "workspace", "workspace", "pull", "attach" };

    if (size == 0)
        return 0;
    if (!guest.box)
        set_up();
    reset_run();

    guint choice = data[0] % G_N_ELEMENTS(services);
    g_autoptr(Fields) request = fields_request(services[choice]);
    fields_add(request, "workspace", "key");
    fields_add(request, "name", "tree");
    fields_add(request, "run", RUN_ID);
    fields_add_number(request, "sync", choice < 2);

    g_autoptr(GByteArray) script = with_agreeing_start(request, data + 1, size - 1);
    g_autoptr(GError) error = NULL;
    g_auto(Peer) peer;
    if (choice == 0)
        peer_start(&peer, script->data, script->len);
    else
        peer_start(&peer, data + 1, size - 1);
    guest_serve(peer.channel, request, NULL, &error);

    g_autoptr(GPtrArray) beside = fs_list(AT_FDCWD, guest.box);
    g_autoptr(GPtrArray) outside = fs_list(AT_FDCWD, "../../outside");
    g_assert_cmpuint(beside->len, <=, 2);
    g_assert_cmpuint(outside->len, ==, 0);
    return 0;
}
