#include "run/follow.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "base/note.h"
#include "base/text.h"
#include "run/interrupt.h"
#include "run/terminal.h"

#define AUDIT_AFTER G_TIME_SPAN_SECOND
/* The box kills a command 1.5 s after a signal; if we have not heard by now, we never will. */
#define CANCEL_LIMIT (5 * G_TIME_SPAN_SECOND)
#define SAY_LOST_AFTER (2 * G_TIME_SPAN_SECOND)
/* A box that was never heard from gets less patience than one that runs our command. */
#define FIRST_CONTACT (30 * G_TIME_SPAN_SECOND)

enum {
    DEFAULT_PATIENCE_MS = 10 * 60 * 1000,
    MAX_PAUSE_MS = 2000,
    MAX_RESTARTS = 20,
    /* Both well under what the guest sends unacknowledged. */
    ACKNOWLEDGE_BYTES = 512 * 1024,
    ACKNOWLEDGE_MESSAGES = 1024,
    INPUT_WINDOW = 1024 * 1024,
    INPUT_PIECE = 64 * 1024,
};

typedef struct {
    Follow *follow;
    gboolean attached; /* on the present channel */
    guint64 offset, acknowledged;
    guint unacknowledged;

    GByteArray *input; /* read, and not known to have reached the command */
    guint64 input_offset;
    gboolean input_ended;

    gint64 audit_at, cancel_by;
    Channel *audit;
    GError *verdict; /* fails the run, however it ends */
    int signal;      /* that the command is to get */
} Session;

static void
session_clear(Session *session)
{
    g_byte_array_unref(session->input);
    g_clear_pointer(&session->audit, channel_unref);
    g_clear_error(&session->verdict);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* A send that fails shows again at the next receive, so none is checked in this file. */
static void
send_number(const Session *session, MessageType type, guint64 number, const guint8 *rest,
            gsize size)
{
    g_autoptr(GByteArray) body = g_byte_array_new();

    put_number(body, number);
    put_raw(body, rest, size);
    channel_send(session->follow->channel, type, body, NULL);
}

static void
cancel(Session *session, int number)
{
    if (session->signal)
        return;
    session->signal = number;
    session->cancel_by = g_get_monotonic_time() + CANCEL_LIMIT;
    if (session->attached && session->follow->start)
        send_number(session, MESSAGE_SIGNAL, number, NULL, 0);
}

static void
write_output(Session *session, int *fd, const guint8 *bytes, gsize size)
{
    while (size > 0 && *fd >= 0) {
        if (interrupt_signal()) {
            cancel(session, interrupt_signal());
            if (!fd_wait(*fd, POLLOUT, g_get_monotonic_time() + G_TIME_SPAN_SECOND / 4))
                *fd = -1;
        }
        gssize written = write(*fd, bytes, interrupt_signal() ? MIN(size, PIPE_BUF) : size);
        if (written >= 0) {
            bytes += written;
            size -= written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ *fd, POLLOUT }, 1, -1);
        } else if (errno != EINTR && *fd >= 0) {
            /* A reader that has gone ends the command, as it would a local one. */
            if (errno != EPIPE && !session->verdict)
                error_set_errno(&session->verdict, ERROR_FAILED,
                                "cannot write the command's output");
            cancel(session, SIGPIPE);
            *fd = -1;
        }
    }
}

static gboolean
take_output(Session *session, const GByteArray *body, GError **error)
{
    Follow *follow = session->follow;
    Reader reader = reader_of(body);
    guint64 end = take_number(&reader);

    end += reader.left;
    while (reader_more(&reader)) {
        guint64 number = take_number(&reader);
        LogStream stream = number == STDOUT_FILENO ? LOG_STDOUT : LOG_STDERR;
        gsize size;
        const guint8 *bytes = take_blob(&reader, &size);

        /* Only the command's own output is captured. */
        if (number == STREAM_STEP && follow->streams[1] > STDERR_FILENO)
            fd_write_all(STDERR_FILENO, bytes, size);
        else
            write_output(session, &follow->streams[stream == LOG_STDERR], bytes, size);
        if (follow->log)
            run_log_append(follow->log, stream, bytes, size);
        if (follow->output)
            follow->output(follow, stream, bytes, size);
    }
    session->offset = end;
    if (end - session->acknowledged >= ACKNOWLEDGE_BYTES ||
        ++session->unacknowledged >= ACKNOWLEDGE_MESSAGES) {
        send_number(session, MESSAGE_OUTPUT_TAKEN, session->acknowledged = end, NULL, 0);
        session->unacknowledged = 0;
    }
    return !reader.failed || fail_malformed(error, "piece of output");
}

static void
drop_input_before(Session *session, guint64 offset)
{
    guint64 count = offset > session->input_offset
                        ? MIN(offset - session->input_offset, session->input->len)
                        : 0;

    g_byte_array_remove_range(session->input, 0, count);
    session->input_offset += count;
}

/* Sends the input from @from on; an empty piece is its end. */
static void
send_input(const Session *session, guint from)
{
    const GByteArray *input = session->input;

    if (from < input->len)
        send_number(session, MESSAGE_INPUT, session->input_offset + from, input->data + from,
                    input->len - from);
    if (session->input_ended)
        send_number(session, MESSAGE_INPUT, session->input_offset + input->len, NULL, 0);
}

static void
read_input(Session *session)
{
    guint8 piece[INPUT_PIECE];
    guint before = session->input->len;
    gssize got = read(STDIN_FILENO, piece, sizeof piece);

    if (got > 0)
        put_raw(session->input, piece, got);
    else if (got == 0 || (errno != EINTR && errno != EAGAIN))
        session->input_ended = TRUE;
    send_input(session, before);
}

static void
send_size(const Session *session)
{
    g_autoptr(Fields) size = fields_new();

    terminal_add_size(size);
    channel_send(session->follow->channel, MESSAGE_RESIZE, size, NULL);
}

static void
take_start(Session *session, const Fields *started)
{
    Follow *follow = session->follow;

    if (!follow->workdir) {
        follow->workdir = g_strdup(fields_get(started, "workdir") ?: "");
        session->audit_at = follow->sync ? g_get_monotonic_time() + AUDIT_AFTER : 0;
        note_debug("started in %s", follow->workdir);
        if (follow->started)
            follow->started(follow);
    }
    session->attached = TRUE;
    session->acknowledged = session->offset;
    if (follow->terminal && follow->input)
        terminal_make_raw();
    if (follow->terminal)
        send_size(session);
    if (follow->terminal || follow->input)
        send_input(session, 0);
    if (session->signal && follow->start)
        send_number(session, MESSAGE_SIGNAL, session->signal, NULL, 0);
}

static gboolean
take_message(Session *session, Message *message, GError **error)
{
    Follow *follow = session->follow;
    Reader reader = reader_of(message->body);

    switch (message->type) {
    case MESSAGE_SYNCED:
        note_progress_end();
        note_debug("synced %" G_GINT64_FORMAT " changes", fields_number(message->body, "changes"));
        g_clear_pointer(&follow->sync, g_byte_array_unref);
        follow->sync = g_steal_pointer(&message->body);
        if (follow->synced)
            follow->synced(follow);
        return TRUE;
    case MESSAGE_STARTED:
        take_start(session, message->body);
        return TRUE;
    case MESSAGE_OUTPUT:
        return take_output(session, message->body, error);
    case MESSAGE_INPUT_TAKEN:
        drop_input_before(session, take_number(&reader));
        return TRUE;
    case MESSAGE_EXITED:
        follow->result = g_steal_pointer(&message->body);
        return TRUE;
    default:
        return fail_malformed(error, "message about a command");
    }
}

/* The link checks its watcher against a scan, while the command keeps the user waiting anyway. */
static void
start_audit(Session *session)
{
    g_autoptr(Fields) request = fields_request("audit");

    put_raw(request, session->follow->start->data, session->follow->start->len);
    session->audit_at = 0;
    session->audit = link_client_open_here(session->follow->link, request, NULL);
    if (session->audit)
        channel_set_wake(session->audit, interrupt_wake());
}

static void
finish_audit(Session *session)
{
    g_autoptr(Channel) audit = g_steal_pointer(&session->audit);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Fields) reply = channel_expect(audit, MESSAGE_REPLY, &failure);

    if (error_is(failure, ERROR_SYNC) && !session->verdict) {
        session->verdict = g_steal_pointer(&failure);
        cancel(session, SIGTERM);
    }
}

static gboolean
wait_for_event(Session *session, gboolean block, GError **error)
{
    Follow *follow = session->follow;
    gboolean wants_input = follow->input && session->attached && !session->input_ended &&
                           session->input->len < INPUT_WINDOW;
    struct pollfd ready[] = { { interrupt_wake()->fd, POLLIN },
                              { wants_input ? STDIN_FILENO : -1, POLLIN } };
    gint64 now;

    if (session->attached && follow->outdated && follow->outdated(follow->outdated_data))
        cancel(session, SIGTERM);
    if (block || wants_input)
        poll(ready, G_N_ELEMENTS(ready),
             block ? fd_timeout_until(earliest(session->audit_at, session->cancel_by)) : 0);
    if (ready[0].revents)
        wake_drain(interrupt_wake());
    if (ready[1].revents)
        read_input(session);
    if (interrupt_resized() && follow->terminal && session->attached)
        send_size(session);
    if (interrupt_signal())
        cancel(session, interrupt_signal());
    now = g_get_monotonic_time();
    if (session->audit_at && now >= session->audit_at)
        start_audit(session);
    if (session->audit && channel_ready(session->audit, 0))
        finish_audit(session);
    if (session->signal && (!session->attached || !follow->start || now >= session->cancel_by))
        return fail(error, 128 + session->signal, "interrupted");
    return TRUE;
}

static gboolean
converse(Session *session, GError **error)
{
    Follow *follow = session->follow;
    g_auto(Message) message = { 0 };
    gboolean fine = TRUE;

    session->attached = FALSE;
    interrupts_catch();
    channel_set_wake(follow->channel, interrupt_wake());
    while (fine && !follow->result && !(follow->detach && session->attached)) {
        fine = wait_for_event(session, !channel_ready(follow->channel, 0), error);
        if (fine && channel_ready(follow->channel, 0))
            fine = channel_receive(follow->channel, &message, error) &&
                   take_message(session, &message, error);
    }
    terminal_restore();
    note_progress_end();
    interrupts_release();
    return fine;
}

static gboolean
try_request(Session *session, const Fields *request, GError **error)
{
    Follow *follow = session->follow;

    g_clear_pointer(&follow->channel, channel_unref);
    follow->channel = link_client_open(follow->link, request, error);
    return follow->channel && converse(session, error);
}

/* Asks for the run by its id, and starts it only if the box says that it never has. */
static gboolean
resume(Session *session, GError **error)
{
    Follow *follow = session->follow;
    gboolean owner = follow->start && !follow->detach;
    g_autoptr(Fields) request = fields_request("attach");
    g_autoptr(GError) failure = NULL;

    fields_add(request, "run", follow->run_id);
    fields_add(request, "owns", owner ? follow->run_id : NULL);
    fields_add_number(request, "offset", (gint64)session->offset);
    if (try_request(session, request, &failure))
        return TRUE;
    if (error_is(failure, ERROR_NOT_FOUND) && follow->start && !follow->workdir && follow->channel)
        return try_request(session, follow->start, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean
give_up(const Session *session, const GError *cause, GError **error)
{
    Follow *follow = session->follow;

    if (!follow->workdir)
        return fail(error, ERROR_NOT_READY, "lost the connection to the box: %s", cause->message);

    g_autoptr(Fields) request = fields_request("disown");
    g_autoptr(Channel) channel = link_client_open_here(follow->link, request, NULL);
    g_autoptr(Fields) reply = channel ? channel_expect(channel, MESSAGE_REPLY, NULL) : NULL;
    follow->left_running = TRUE;
    return fail(error, ERROR_NOT_READY,
                "gave up reconnecting: %s\nthe command goes on; `crabbox attach %s` follows it",
                cause->message, follow->run_id);
}

/* Takes over from *@failure, a lost connection. */
static gboolean
reconnect(Session *session, gint64 patience_ms, GError **failure, GError **error)
{
    Follow *follow = session->follow;
    gint64 lost_at = g_get_monotonic_time(), pause_ms = 0;
    gboolean said = FALSE;
    int restarts = 0;

    while (error_is(*failure, ERROR_LOST) || error_is(*failure, ERROR_NOT_READY)) {
        gint64 now = g_get_monotonic_time();

        if (session->attached ||
            (follow->channel && ++restarts < MAX_RESTARTS && now - lost_at > FIRST_CONTACT)) {
            lost_at = now;
            pause_ms = 0;
            said = session->attached = FALSE;
        }
        gint64 patience =
            follow->workdir ? patience_ms * 1000 : MIN(patience_ms * 1000, FIRST_CONTACT);
        gint64 left_ms = (lost_at + patience - now) / 1000;
        if (left_ms <= 0 || interrupt_signal())
            return give_up(session, *failure, error);
        if (!said && now - lost_at >= SAY_LOST_AFTER) {
            g_autofree char *limit = text_duration(patience / 1000);
            note("lost the connection to the box; reconnecting, for up to %s", limit);
            said = TRUE;
        }
        g_usleep(MIN(pause_ms, left_ms) * 1000);
        pause_ms = CLAMP(2 * pause_ms, 50, said ? MAX_PAUSE_MS : MAX_PAUSE_MS / 8);
        g_clear_error(failure);
        link_client_set_timeout(follow->link, MAX(MIN(left_ms, FIRST_CONTACT / 1000), 1000));
        if (resume(session, failure))
            return TRUE;
    }
    g_propagate_error(error, g_steal_pointer(failure));
    return FALSE;
}

static gboolean
see_through(Session *session, gint64 patience_ms, GError **error)
{
    Follow *follow = session->follow;
    gboolean ended =
        follow->start ? try_request(session, follow->start, error) : resume(session, error);

    if (!error_is(*error, ERROR_LOST))
        return ended;
    g_autoptr(GError) lost = g_steal_pointer(error);
    ended = reconnect(session, patience_ms, &lost, error);
    link_client_set_timeout(follow->link, 0);
    return ended;
}

/* A setup step changed synced files, so the command has not started: a sync must put them back. */
static gboolean
start_again(Session *session, gint64 patience_ms, GError **error)
{
    Follow *follow = session->follow;
    const Fields *first = follow->start;
    g_autoptr(Fields) second = fields_copy(first);

    fields_add_number(second, "again", TRUE);
    follow_clear(follow);
    session->offset = 0;
    session->audit_at = 0;
    follow->start = second;
    gboolean ended = see_through(session, patience_ms, error);
    follow->start = first;
    return ended;
}

gboolean
follow_patience(gint64 *ms, GError **error)
{
    const char *text = g_getenv("CRABBOX_RECONNECT_TIMEOUT");

    *ms = DEFAULT_PATIENCE_MS;
    return !text || !*text || text_parse_duration(text, ms) ||
           fail(error, ERROR_USAGE,
                "CRABBOX_RECONNECT_TIMEOUT is `%s`; give a duration such as 10m", text);
}

gboolean
follow_run(Follow *follow, GError **error)
{
    g_auto(Session) session = { .follow = follow,
                                .input = g_byte_array_new(),
                                .input_ended = !follow->input };
    g_autoptr(GError) failure = NULL;
    gint64 patience_ms;

    if (!follow_patience(&patience_ms, error))
        return FALSE;
    gboolean ended = see_through(&session, patience_ms, &failure);
    if (ended && follow->start && !session.signal && fields_flag(follow->result, "again"))
        ended = start_again(&session, patience_ms, &failure);
    if (ended && session.audit)
        finish_audit(&session);
    GError **why = session.verdict ? &session.verdict : &failure;
    if (!*why)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(why));
    return FALSE;
}

void
follow_clear(Follow *follow)
{
    g_clear_pointer(&follow->channel, channel_unref);
    g_clear_pointer(&follow->sync, g_byte_array_unref);
    g_clear_pointer(&follow->result, g_byte_array_unref);
    g_clear_pointer(&follow->workdir, g_free);
}

int
follow_conclude(const Fields *result)
{
    g_autofree char *why = text_printable(fields_get(result, "why") ?: "");
    const char *cause = fields_get(result, "cause");
    gint64 status = fields_number(result, "status");

    if (*why)
        note("%s", why);
    else if (g_strcmp0(cause, "timeout") == 0)
        note("the command was ended by its timeout");
    else if (g_strcmp0(cause, "cancel") == 0 && status != 128 + SIGPIPE)
        note("the command was cancelled");
    else if (status != 0 && !cause)
        note("remote command exited %d", (int)status);
    return status >= 0 && status <= 255 ? (int)status : ERROR_FAILED;
}
