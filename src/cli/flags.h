/* All the flags of one command in one form, whether they come from its options or from keys. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *names; /* the main one first */
    const char *value; /* what help calls its value; NULL if it is a switch */
    const char *help;
    const char *fallback;
    const char *choices;
    gboolean repeats;
    const Option *option; /* either this, with its field's place in the command's struct... */
    gsize offset;
    const Key *key; /* ...or this */
} Flag;

/* An array of Flag. */
GArray *flags_of(const Command *command);
const Flag *flags_find(const GArray *flags, const char *name);

/* The main name, without dashes. */
char *flag_name(const Flag *flag);
/* "--" before a long name, "-" before a letter. */
const char *flag_dashes(gsize name_size);
/* "-f, --field VALUE". */
char *flag_synopsis(const Flag *flag);
/* Its help, with its choices and its default. */
char *flag_explanation(const Flag *flag);
/* Accepted only because 0.46 has it; help names these in one line. */
gboolean flag_is_inert(const Flag *flag);
