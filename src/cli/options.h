/* Reads a command's arguments by its descriptor. */
#pragma once

#include "cli/command.h"

typedef struct {
    Invocation call;   /* without .root and .config; points into the argv that was read */
    GArray *key_flags; /* of ConfigFlag */
    gboolean wants_help;

    GArray *flags;
    GPtrArray *words;
    GPtrArray *given;
    GHashTable *lists; /* a Flag -> the GPtrArray behind its field */
} Arguments;

/* @argv follows the command's name. */
gboolean arguments_read(Arguments *arguments, const Command *command, const char *const *argv,
                        GError **error);
void arguments_clear(Arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

/* "crabbox stop [flags] BOX". */
char *command_synopsis(const Command *command);
