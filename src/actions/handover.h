/* What a job leaves for later commands: the marker in $HOME/.crabbox/actions, and variables. */
#pragma once

#include "actions/session.h"

/* Gives the box's machine, as `uname -m` does. With @afresh, clears the last marker away. */
char *handover_begin(Session *session, gboolean afresh, GError **error);

typedef struct {
    gboolean needs_marker;
    gboolean from_runner;
    const char *job; /* that the marker must name; may be NULL */
    json_t *env;     /* from GITHUB_ENV; may be NULL */
} Handover;

/* Reads the marker and its env file, and has the box keep the variables and the session's PATH
 * entries. From then on the workspace is hydrated. Gives the marker's RUN_ID, which may be empty.
 */
char *handover_finish(Session *session, const Handover *handover, GError **error);

/* Reads a GITHUB_ENV or GITHUB_OUTPUT file into @values: `NAME=value`, and `NAME<<END` with lines
 * up to END. @what names the file in an error. */
gboolean handover_parse(const char *what, const char *text, json_t *values, GError **error);
