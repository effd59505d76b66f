/* The files of a checkout as detection sees them. */
#pragma once

#include <glib.h>

typedef struct Survey Survey;

/* Lists the files that would sync, without those of submodules and of directories that hold other
 * people's code or test data. */
Survey *survey_new(const char *root, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Below, a directory is relative to the checkout, which is itself "". */

/* The directories that hold a file with one of @names, each before those inside it. */
GPtrArray *survey_directories(const Survey *survey, const char *const *names);
/* The first of @names that @directory holds, or NULL. */
const char *survey_find(const Survey *survey, const char *directory, const char *const *names);
gboolean survey_has(const Survey *survey, const char *directory, const char *name);
/* The paths at any depth below @directory whose last part matches @glob; the survey owns them. */
GPtrArray *survey_below(const Survey *survey, const char *directory, const char *glob);
gboolean survey_is_executable(const Survey *survey, const char *directory, const char *name);
/* A file's text in UTF-8, without a byte order mark; empty if it cannot be read. */
char *survey_read(const Survey *survey, const char *directory, const char *name);
/* Whether @regex, in which ^ and $ go by lines, is found in a file. */
gboolean survey_grep(const Survey *survey, const char *directory, const char *name,
                     const char *regex);
/* Whether @pattern, as an entry of sync.exclude, would drop a tracked file. */
gboolean survey_tracks_any(const Survey *survey, const char *pattern);
