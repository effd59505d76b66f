#include "link/askpass.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/platform.h"
#include "base/text.h"

#define TERMINAL_VARIABLE "CRABBOX_ASKPASS_TERMINAL"

static int terminal = -1;
static struct termios original;

GStrv
askpass_arrange(GStrv environment, const char *path)
{
    /* A user who has told ssh how to ask keeps that way. */
    if (!path || g_environ_getenv(environment, "SSH_ASKPASS_REQUIRE"))
        return environment;
    environment = g_environ_setenv(environment, "SSH_ASKPASS", platform_self(), TRUE);
    environment = g_environ_setenv(environment, "SSH_ASKPASS_REQUIRE", "force", TRUE);
    return g_environ_setenv(environment, TERMINAL_VARIABLE, path, TRUE);
}

gboolean
askpass_wanted(const char *const *args)
{
    /* A ProxyCommand that runs crabbox has the variable too, but no command's name has a blank. */
    return g_getenv(TERMINAL_VARIABLE) && args[0] && !args[1] && strpbrk(args[0], " :?");
}

static void
restore_and_exit(int number)
{
    tcsetattr(terminal, TCSANOW, &original);
    _exit(128 + number);
}

int
askpass_main(const char *prompt)
{
    g_autofree char *question = text_printable(prompt);
    const char *kind = g_getenv("SSH_ASKPASS_PROMPT");
    char answer[1024];

    terminal = open(g_getenv(TERMINAL_VARIABLE), O_RDWR | O_NOCTTY);
    if (terminal < 0 || tcgetattr(terminal, &original) < 0)
        return 1;
    /* Only a message, such as to touch a security key. */
    if (g_strcmp0(kind, "none") == 0)
        return dprintf(terminal, "%s\n", question) < 0;

    struct termios quiet = original;
    if (!kind && !strstr(prompt, "(yes/no"))
        quiet.c_lflag = (quiet.c_lflag & ~ECHO) | ECHONL;
    (void)signal(SIGTERM, restore_and_exit);
    tcsetattr(terminal, TCSANOW, &quiet);
    fd_write_all(terminal, question, strlen(question));
    gssize length = read(terminal, answer, sizeof answer);
    tcsetattr(terminal, TCSANOW, &original);
    return length <= 0 || !fd_write_all(STDOUT_FILENO, answer, length);
}
