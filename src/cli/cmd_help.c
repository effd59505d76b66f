/* help, version. */
#include "base/error.h"
#include "cli/help.h"
#include "cli/table.h"

static int
help_main(Invocation *call, GError **error)
{
    int words;

    if (call->word_count == 0) {
        help_print_overview(stdout);
        return 0;
    }
    if (call->word_count == 1 && !command_find(call->words, &words) &&
        command_is_group(call->words[0])) {
        help_print_group(call->words[0]);
        return 0;
    }

    const Command *command = command_require(call->words, &words, error);
    if (!command)
        return ERROR_USAGE;
    help_print_command(command);
    return 0;
}

const Command command_help = {
    .name = "help",
    .aliases = "--help,-help,-h",
    .usage = "[COMMAND]",
    .summary = "List the commands, or explain one",
    .example = "crabbox help config show",
    .max_words = 2,
    .run = help_main,
};

static int
version_main(Invocation *call G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    puts(CRABBOX_VERSION);
    return 0;
}

const Command command_version = {
    .name = "version",
    .aliases = "--version,-version,-v",
    .summary = "Print the version",
    .example = "crabbox version",
    .run = version_main,
};
