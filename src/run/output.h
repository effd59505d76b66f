/* The files that a run leaves on the laptop. They are private, and so are new directories. */
#pragma once

#include "config/key.h"

/* A file that takes the place of the old one only once it is whole. A link, a pipe or a device that
 * the user named is written to directly. */
typedef struct {
    int fd;
    int directory;
    char *path, *temporary;
} Output;

#define OUTPUT_NONE                                                                                \
    {                                                                                              \
        .fd = -1, .directory = -1                                                                  \
    }

/* With a @root, @path is below it and leads through no link. */
gboolean output_open(Output *output, const char *root, const char *path, GError **error);
gboolean output_commit(Output *output, GError **error);
/* Without a commit, the old file stays. */
void output_clear(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* For a stream that somebody may follow as it grows: the file is there from the start. Does nothing
 * without a @path. */
gboolean output_open_live(Output *output, const char *path, GError **error);

/* One line. */
gboolean output_json(const char *path, const json_t *value, GError **error);

/* Makes the directories of @path below @root, through no link, and opens the last. */
int output_directory(const char *root, const char *path, GError **error);

/* Adds the absolute @path to @claimed (of strings). ERROR_USAGE if it cannot be written, or if it
 * is one of those, or lies above or below one. */
gboolean output_claim(GPtrArray *claimed, const char *path, GError **error);
