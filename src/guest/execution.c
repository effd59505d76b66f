#include "guest/execution.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/process.h"
#include "base/text.h"
#include "guest/background.h"
#include "guest/collect.h"
#include "guest/diagnose.h"
#include "guest/env_helper.h"
#include "guest/hydration.h"
#include "guest/launch.h"
#include "guest/setup.h"
#include "tree/path.h"

/* From the first signal to SIGKILL. */
#define GRACE (1500 * G_TIME_SPAN_MILLISECOND)
#define GROUP_POLL (5 * G_TIME_SPAN_MILLISECOND)

enum {
    /* The command is held up once its connected client is this far behind. */
    OUTPUT_WINDOW = 2 * 1024 * 1024,
    TIMED_OUT = 124,
};

typedef struct {
    Run *run;
    Workspace *workspace;
    Fields *request;
    Hold *hold;
    GArray *steps;
    Fields *result;

    gint64 timeout_at, kill_at;
    int cancelled_by; /* the first signal */
    gboolean timed_out;

    Launched process;
    gboolean is_setup; /* takes no input, and all its output goes to stderr */
    int exited;
    guint8 buffer[MESSAGE_BULK];
} Execution;

/* Leaves the process unreaped, so that its id cannot pass to another while we may signal it. */
static gpointer
await_exit(gpointer data)
{
    Execution *execution = data;
    siginfo_t info;

    while (waitid(P_PID, execution->process.pid, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR)
        continue;
    g_atomic_int_set(&execution->exited, TRUE);
    wake_signal(&execution->run->wake);
    return NULL;
}

static void
append_output(Execution *execution, int stream, const void *bytes, gsize size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&execution->run->lock);

    spool_append(execution->run->spool, execution->is_setup ? STREAM_STEP : stream, bytes, size);
    run_wake_viewers(execution->run);
}

/* Returns how much it read. Closes *@fd at its end. */
static gsize
read_output(Execution *execution, int *fd, int stream)
{
    gssize got = *fd < 0 ? 0 : read(*fd, execution->buffer, sizeof execution->buffer);

    if (got > 0)
        append_output(execution, stream, execution->buffer, got);
    else if (got == 0 || errno != EAGAIN)
        fd_close(fd);
    return MAX(got, 0);
}

/* With the run's lock held. Sets *@until if the answer changes with time alone. */
static gboolean
has_room(const Run *run, gint64 *until)
{
    if (run->detached)
        return TRUE;
    if (run->owner)
        return spool_end(run->spool) - run->taken < OUTPUT_WINDOW;
    *until = run->owner_left_at + run->patience_ms * 1000;
    if (g_get_monotonic_time() < *until)
        return !spool_is_full(run->spool);
    *until = 0;
    return TRUE;
}

/* With the run's lock held. Returns whether input is waiting for the command to read. */
static gboolean
feed_input(Execution *execution)
{
    Run *run = execution->run;
    int *fd = &execution->process.input;

    if (execution->is_setup)
        return FALSE;
    if (run->new_size && *fd >= 0)
        launch_resize(*fd, run->new_size);
    g_clear_pointer(&run->new_size, g_byte_array_unref);
    if (run->input->len > 0) {
        gssize written = write(*fd, run->input->data, run->input->len);
        /* What a command will never read counts as taken, or its client would wait for ever. */
        gsize taken = written >= 0 ? (gsize)written : errno == EAGAIN ? 0 : run->input->len;
        g_byte_array_remove_range(run->input, 0, taken);
        run->input_taken += taken;
        if (taken > 0)
            run_wake_viewers(run);
    }
    if (run->input->len == 0 && run->input_ended && *fd >= 0) {
        if (isatty(*fd))
            fd_write_all(*fd, "\4", 1);
        fd_close(fd);
    }
    return run->input->len > 0;
}

/* Returns the signal that the command's group must get now, or 0. */
static int
due_signal(Execution *execution)
{
    gint64 now = g_get_monotonic_time();

    g_mutex_lock(&execution->run->lock);
    int number = execution->run->signal;
    execution->run->signal = 0;
    g_mutex_unlock(&execution->run->lock);
    if (execution->kill_at)
        return now >= execution->kill_at ? SIGKILL : number;
    if (!number && execution->timeout_at && now >= execution->timeout_at) {
        execution->timed_out = TRUE;
        number = SIGTERM;
    }
    if (number) {
        execution->cancelled_by = number;
        execution->kill_at = now + GRACE;
    }
    return number;
}

static void
pump_once(Execution *execution)
{
    Launched *process = &execution->process;
    int number = due_signal(execution);
    gint64 until = 0;

    if (number)
        kill(-process->pid, number);
    g_mutex_lock(&execution->run->lock);
    gboolean feeding = feed_input(execution), reading = has_room(execution->run, &until);
    g_mutex_unlock(&execution->run->lock);

    gint64 deadline = number == SIGKILL ? 0 : execution->kill_at ?: execution->timeout_at;
    struct pollfd ready[] = {
        { execution->run->wake.fd, POLLIN },
        { reading ? process->output : -1, POLLIN },
        { reading ? process->errors : -1, POLLIN },
        { feeding ? process->input : -1, POLLOUT },
    };
    poll(ready, G_N_ELEMENTS(ready), fd_timeout_until(earliest(deadline, until)));
    if (ready[0].revents)
        wake_drain(&execution->run->wake);
    if (ready[1].revents)
        read_output(execution, &process->output, STDOUT_FILENO);
    if (ready[2].revents)
        read_output(execution, &process->errors, STDERR_FILENO);
}

/* Takes what the command wrote before it ended, but does not follow a background process for ever.
 */
static void
read_last_output(Execution *execution, int *fd, int stream)
{
    gsize total = 0, limit = MAX(fcntl(*fd, F_GETPIPE_SZ), MESSAGE_BULK);

    for (gsize got = 1; got > 0 && total < limit; total += got)
        got = read_output(execution, fd, stream);
    background_drain(fd);
}

/* Those that a shell started with `&` ignore SIGINT. A group's id is not reused while it has
 * members. */
static void
end_group(const Execution *execution)
{
    GPid group = -execution->process.pid;

    if (kill(group, SIGTERM) < 0)
        return;
    kill(group, SIGCONT);
    while (g_get_monotonic_time() < execution->kill_at) {
        g_usleep(GROUP_POLL);
        if (kill(group, 0) < 0)
            return;
    }
    kill(group, SIGKILL);
}

static int
explain(Execution *execution, const char *cause, int status, const char *why)
{
    fields_add(execution->result, "cause", cause);
    fields_add(execution->result, "why", why);
    return status;
}

static int
judge(Execution *execution, int status, gint64 kills_before)
{
    g_autofree char *unreached = launch_failure(&execution->process);

    if (execution->timed_out)
        return explain(execution, "timeout", TIMED_OUT, NULL);
    if (execution->cancelled_by)
        return explain(execution, "cancel", status ?: 128 + execution->cancelled_by, NULL);
    if (g_atomic_int_get(&guest.stopping))
        return explain(execution, "box", status ?: ERROR_REMOTE,
                       "the box was stopped, or reached its time limit, while the command ran");
    if (unreached)
        return explain(execution, "box", ERROR_REMOTE, unreached);
    if (status != 0)
        diagnose_failure(status, kills_before, execution->workspace->root, execution->result);
    return status;
}

static int
run_process(Execution *execution, const Fields *command)
{
    gint64 kills_before = diagnose_memory_kills();
    Launched *process = &execution->process;
    g_autoptr(GError) error = NULL;

    if (!launch(command, process, &error))
        return explain(execution, "box", ERROR_REMOTE, error->message);
    execution->exited = FALSE;
    GThread *waiter = g_thread_new("wait", await_exit, execution);
    run_record_process(execution->run, process->pid);
    while (!g_atomic_int_get(&execution->exited))
        pump_once(execution);
    g_thread_join(waiter);

    int status = process_wait(process->pid);
    if (execution->cancelled_by)
        end_group(execution);
    read_last_output(execution, &process->output, STDOUT_FILENO);
    read_last_output(execution, &process->errors, STDERR_FILENO);
    status = judge(execution, status, kills_before);
    launched_clear(process);
    return status;
}

static Fields *
command_in(const Execution *execution, const char *subdirectory)
{
    g_auto(GStrv) variables = fields_list(execution->request, "env");
    g_autofree char *directory = path_join(execution->workspace->root, subdirectory);
    Fields *command = fields_new();

    fields_add(command, "directory", directory);
    hydration_apply(execution->workspace, command);
    fields_add_list(command, "env", (const char *const *)variables);
    return command;
}

static void
announce_step(Execution *execution, const SetupStep *step)
{
    g_autoptr(GString) lines = g_string_new("");

    g_string_printf(lines, "setup: %.*s\n", (int)strcspn(step->source, "\n"), step->source);
    if (step->unmatched)
        g_string_append_printf(lines, "warning: its input %s matches no file that syncs\n",
                               step->unmatched);
    append_output(execution, STDERR_FILENO, lines->str, lines->len);
}

static int
run_step(Execution *execution, const SetupStep *step)
{
    g_autoptr(Fields) command = command_in(execution, "");

    if (setup_has_passed(execution->workspace, step))
        return 0;
    announce_step(execution, step);
    fields_add(command, "shell", step->source);
    /* A step that fails may have undone what it did when it last passed. */
    setup_record(execution->workspace, step, FALSE);
    int status = run_process(execution, command);
    setup_record(execution->workspace, step, status == 0);
    if (status == 0 || fields_get(execution->result, "cause"))
        return status;

    g_autofree char *why = g_strdup_printf(
        "the setup step `%s` exited %d, so the command did not run", step->source, status);
    return explain(execution, "setup", ERROR_REMOTE, why);
}

/* The command must see the laptop's files, and only another sync can put them back. */
static int
check_still_exact(Execution *execution)
{
    g_autofree char *changed = setup_changed_files(execution->workspace);

    if (!changed)
        return 0;
    g_autofree char *why =
        g_strdup_printf("a setup step changed %s, so the command did not run; run it again, and "
                        "the sync puts yours back",
                        changed);
    fields_add_number(execution->result, "again", TRUE);
    return explain(execution, "setup", ERROR_REMOTE, why);
}

static int
run_steps(Execution *execution)
{
    int status = 0;

    if (!execution->steps || execution->steps->len == 0)
        return 0;
    while (!g_mutex_trylock(&execution->workspace->setup_lock)) {
        if (due_signal(execution))
            return execution->timed_out
                       ? explain(execution, "timeout", TIMED_OUT, NULL)
                       : explain(execution, "cancel", 128 + execution->cancelled_by, NULL);
        g_usleep(GROUP_POLL);
    }
    setup_forget_others(execution->workspace, execution->steps);
    execution->is_setup = TRUE;
    for (guint i = 0; status == 0 && i < execution->steps->len; i++)
        status = run_step(execution, &g_array_index(execution->steps, SetupStep, i));
    execution->is_setup = FALSE;
    g_mutex_unlock(&execution->workspace->setup_lock);
    return status ?: check_still_exact(execution);
}

/* A check without a `why` only prints. Each gets an argument in a hydrated workspace. */
static int
run_checks(Execution *execution)
{
    g_autoptr(GPtrArray) checks = fields_nested_list(execution->request, "check");
    int status = 0;

    execution->is_setup = TRUE;
    for (guint i = 0; status == 0 && i < checks->len; i++) {
        g_autoptr(Fields) command = command_in(execution, "");
        const char *why = fields_get(checks->pdata[i], "why");

        fields_add(command, "shell", fields_get(checks->pdata[i], "shell"));
        fields_add(command, "arg", hydration_is_done(execution->workspace) ? "hydrated" : NULL);
        status = run_process(execution, command);
        if (status != 0 && !fields_get(execution->result, "cause"))
            status = why ? explain(execution, "setup", ERROR_REMOTE, why) : 0;
    }
    execution->is_setup = FALSE;
    return status;
}

/* Outside the workspace, so that git does not see it there. */
static gboolean
add_script(const Execution *execution, Fields *command, const char *directory, GError **error)
{
    gsize size;
    const guint8 *text = fields_blob(execution->request, "script_text", &size);
    g_autofree char *path = path_join(
        directory, path_name(fields_get(execution->request, "script_name") ?: "script.sh"));

    if (!text)
        return TRUE;
    fields_add(command, "script", path);
    fields_add_number(command, "script_needs_shell", !g_str_has_prefix((const char *)text, "#!"));
    return fs_make_private_dir(directory, error) && fs_write_private(path, text, size, error) &&
           (chmod(path, 0700) == 0 || fail_errno(error, ERROR_REMOTE, "cannot write %s", path));
}

static int
run_command(Execution *execution)
{
    const char *subdirectory = fields_get(execution->request, "subdirectory") ?: "";
    g_autoptr(Fields) command =
        command_in(execution, path_is_safe(subdirectory) ? subdirectory : "");
    g_autoptr(Fields) given = fields_nested(execution->request, "command") ?: fields_new();
    g_autofree char *scripts =
        g_build_filename(execution->workspace->meta, "scripts", execution->run->id, NULL);
    g_autoptr(GError) error = NULL;

    if (fields_flag(execution->request, "collect"))
        fields_add_number(execution->result, "started_ns", collect_mark_time(execution->workspace));

    gint64 start = g_get_monotonic_time();
    put_raw(command, given->data, given->len);
    int status = env_helper_write(execution->workspace, execution->request, &error) &&
                         add_script(execution, command, scripts, &error)
                     ? run_process(execution, command)
                     : explain(execution, "box", ERROR_REMOTE, error->message);
    fields_add_number(execution->result, "command_ms", (g_get_monotonic_time() - start) / 1000);
    if (fields_get(command, "script"))
        fs_remove_tree(AT_FDCWD, scripts, NULL);
    return status;
}

static gpointer
execute(gpointer data)
{
    g_autofree Execution *execution = data;
    g_autoptr(Run) run = execution->run;
    int status = run_steps(execution) ?: run_checks(execution);

    fields_add_number(execution->result, "status", status ?: run_command(execution));
    /* Before anybody hears of the end, so that their next run finds the workspace free. */
    g_clear_pointer(&execution->hold, hold_unref);
    run_finish(run, execution->result);
    g_clear_pointer(&execution->steps, g_array_unref);
    g_byte_array_unref(execution->request);
    g_clear_pointer(&run, run_unref);
    guest_end_activity();
    return NULL;
}

void
execution_start(Run *run, const Call *call)
{
    Execution *execution = g_malloc(sizeof *execution);
    gint64 timeout_ms = fields_number(call->request, "timeout_ms");

    memset(execution, 0, offsetof(Execution, buffer));
    execution->run = run_ref(run);
    execution->workspace = call->workspace;
    execution->request = fields_copy(call->request);
    execution->hold = call->hold ? hold_ref(call->hold) : NULL;
    execution->steps = call->steps ? g_array_ref(call->steps) : NULL;
    execution->result = fields_new();
    execution->timeout_at = timeout_ms ? g_get_monotonic_time() + timeout_ms * 1000 : 0;
    guest_begin_activity();
    g_thread_unref(g_thread_new("execution", execute, execution));
}
