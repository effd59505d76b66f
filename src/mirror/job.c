#include "mirror/job.h"

#include "base/error.h"
#include "base/fd.h"

gboolean
job_start(Job *job, const Git *git, const char *const *args, gboolean read_output, GError **error)
{
    int in[2] = { -1, -1 };
    int out[2] = { -1, -1 };
    int err[2] = { -1, -1 };
    GPid pid = -1;

    if (fd_pipe(in) && fd_pipe(err) && (!read_output || fd_pipe(out))) {
        const Redirect redirects[] = { { in[0], 0 }, { err[1], 2 }, { out[1], 1 } };
        pid = git_start(git, args, redirects, read_output ? 3 : 2, error);
    } else {
        error_set_errno(error, ERROR_SYNC, "cannot start git");
    }
    fd_close(&in[0]);
    fd_close(&out[1]);
    fd_close(&err[1]);
    if (pid < 0) {
        fd_close(&in[1]);
        fd_close(&out[0]);
        fd_close(&err[0]);
        return FALSE;
    }
    *job = (Job){ .name = args[0], .pid = pid, .in = in[1], .out = out[0], .err = err[0] };
    return TRUE;
}

gboolean
job_write(Job *job, const void *data, gsize size)
{
    return fd_write_all(job->in, data, size);
}

gboolean
job_finish(Job *job, GError **error)
{
    g_autoptr(GString) said = g_string_new(NULL);

    fd_close(&job->in);
    fd_close(&job->out);
    while (fd_read_some(job->err, said) > 0)
        continue;
    fd_close(&job->err);

    int status = process_wait(job->pid);
    job->pid = 0;
    return status == 0 || fail(error, ERROR_SYNC, "git %s failed with status %d: %s", job->name,
                               status, g_strchomp(said->str));
}

void
job_clear(Job *job)
{
    if (job->pid > 0)
        job_finish(job, NULL);
}

GString *
job_run(const Git *git, const char *const *args, const GString *input, GError **error)
{
    g_auto(Capture) capture = {
        .input = input ? input->str : NULL,
        .input_size = input ? input->len : 0,
    };

    return git_check(git, args, &capture, error) ? g_steal_pointer(&capture.out) : NULL;
}

gboolean
job_succeeds(const Git *git, const char *const *args, const GString *input, GError **error)
{
    g_autoptr(GString) output = job_run(git, args, input, error);

    return output != NULL;
}
