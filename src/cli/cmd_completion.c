/* The scripts only pass the command line to `crabbox __complete`, so they never go out of date. */
#include <stdio.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "config/value.h"

/* Bash gives "--id=x" as three words, and replaces only the last. */
static const char bash_script[] =
    "_crabbox() {\n"
    "    local words=() word line current=${COMP_WORDS[COMP_CWORD]}\n"
    "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD}\"; do\n"
    "        local last=$((${#words[@]} - 1))\n"
    "        if ((last >= 0)) && [[ $word == [=:] || ${words[last]} == *[=:] ]]; then\n"
    "            words[last]+=$word\n"
    "        else\n"
    "            words+=(\"$word\")\n"
    "        fi\n"
    "    done\n"
    "    [[ $current != [=:] ]] || current=\n"
    "    local kept=$((${#words[${#words[@]} - 1]} - ${#current}))\n"
    "    COMPREPLY=()\n"
    "    while IFS= read -r line; do\n"
    "        case $line in\n"
    "        " COMPLETE_FILES ") compopt -o default 2>/dev/null ;;\n"
    "        " COMPLETE_COMMAND ")\n"
    "            while IFS= read -r word; do COMPREPLY+=(\"$word\"); done \\\n"
    "                < <(compgen -c -- \"$current\") ;;\n"
    "        *)\n"
    "            word=${line%%$'\\t'*}\n"
    "            printf -v word %q \"${word:kept}\"\n"
    "            COMPREPLY+=(\"$word\") ;;\n"
    "        esac\n"
    "    done < <(crabbox __complete -- \"${words[@]}\" 2>/dev/null)\n"
    "}\n"
    "complete -F _crabbox crabbox\n";

static const char zsh_script[] =
    "#compdef crabbox\n"
    "_crabbox() {\n"
    "    local line\n"
    "    local -a offers\n"
    "    for line in ${(f)\"$(crabbox __complete -- \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)\"}; "
    "do\n"
    "        case $line in\n"
    "        " COMPLETE_FILES ") compset -P '-*='; _files; return ;;\n"
    "        " COMPLETE_COMMAND ") _command_names -e; return ;;\n"
    "        *) offers+=(\"${${line%%$'\\t'*}//:/\\\\:}${${line#*$'\\t'}:+:${line#*$'\\t'}}\") ;;\n"
    "        esac\n"
    "    done\n"
    "    _describe crabbox offers\n"
    "}\n"
    "if [[ $funcstack[1] == _crabbox ]]; then _crabbox \"$@\"; else compdef _crabbox crabbox; fi\n";

static const char fish_script[] =
    "function __crabbox_complete\n"
    "    set -l current (commandline --current-token --cut-at-cursor)\n"
    "    set -l words (commandline --current-process --tokenize --cut-at-cursor)\n"
    "    set -l lines (crabbox __complete -- $words[2..] \"$current\" 2>/dev/null)\n"
    "    switch \"$lines[1]\"\n"
    "        case " COMPLETE_FILES "\n"
    "            __fish_complete_path \"$current\"\n"
    "        case " COMPLETE_COMMAND "\n"
    "            __fish_complete_command\n"
    "        case '?*'\n"
    "            printf '%s\\n' $lines\n"
    "    end\n"
    "end\n"
    "complete --command crabbox --no-files --arguments '(__crabbox_complete)'\n";

static int
completion_main(Invocation *call, GError **error)
{
    const char *shell = call->words[0];

    if (!value_check_choice("bash zsh fish", shell, error))
        return ERROR_USAGE;
    if (g_str_equal(shell, "bash"))
        printf("%s", bash_script);
    else
        printf("%s", g_str_equal(shell, "zsh") ? zsh_script : fish_script);
    return 0;
}

const Command command_completion = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print the script that completes commands, flags, boxes and jobs",
    .description = "An installed crabbox has put these where each shell looks. Otherwise load one "
                   "from your shell's start-up file.",
    .example = "eval \"$(crabbox completion bash)\"\n"
               "eval \"$(crabbox completion zsh)\"\n"
               "crabbox completion fish | source",
    .min_words = 1,
    .max_words = 1,
    .run = completion_main,
};

static int
complete_main(Invocation *call, GError **error G_GNUC_UNUSED)
{
    g_autofree char *lines = complete(call->root, call->remote);

    printf("%s", lines);
    return 0;
}

const Command command_complete = {
    .name = "__complete",
    .usage = "-- WORD...",
    .summary = "List what may complete the last word",
    .hidden = TRUE,
    .remote = REMOTE_AFTER_DASHES,
    .run = complete_main,
};
