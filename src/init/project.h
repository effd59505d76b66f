/* One project in a checkout, and the rules that recognise one. */
#pragma once

#include "init/survey.h"

/* It owns its strings. Commands and inputs are relative to @directory. */
typedef struct {
    char *directory;
    char *test;           /* shell source */
    char *install;        /* shell source; NULL if the tests fetch what they need */
    GPtrArray *inputs;    /* globs of the files that the install depends on */
    const char *tools;    /* with blanks between */
    const char *leftover; /* a pattern of files that the install rewrites, or NULL */
    gboolean covers;      /* projects of its kind below it are parts of it */
} Project;

/* Looks at a directory that holds one of the rule's files, and sets @project->test if it has tests
 * to run. @covered: a project of the same rule above it covers it. */
typedef gboolean (*Recognise)(const Survey *survey, Project *project, gboolean covered,
                              GError **error);

gboolean recognise_node(const Survey *survey, Project *project, gboolean covered, GError **error);
gboolean recognise_python(const Survey *survey, Project *project, gboolean covered, GError **error);
