#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/error.h"
#include "base/note.h"
#include "base/text.h"
#include "cli/command.h"

/* Were one of them closed, the next file that we open would be given our output. */
static void
open_standard_descriptors(void)
{
    for (int fd = 0; fd <= 2; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

int
main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    (void)signal(SIGPIPE, SIG_IGN);
    open_standard_descriptors();

    int code = command_dispatch((const char *const *)argv + MIN(argc, 1), &error);
    /* A reader that has seen enough, such as head, is no failure; a full disk is. */
    if (fflush(stdout) != 0 && errno != EPIPE && !error)
        error_set_errno(&error, ERROR_FAILED, "cannot write the output");
    if (!error)
        return code;

    g_autofree char *message = text_printable(error->message);
    note("%s", message);
    return error_exit_code(error);
}
