/* The calls that differ between systems. Outside this file and the watcher, the laptop's code keeps
 * to POSIX and GLib. */
#pragma once

#include <glib.h>
#include <spawn.h>
#include <sys/stat.h>

extern char **environ;

/* The absolute path of the running program. */
const char *platform_self(void);

/* Keeps a spawned child from inheriting any descriptor from @first up. */
void platform_spawn_close_from(posix_spawn_file_actions_t *actions, int first);

/* In nanoseconds. */
gint64 platform_mtime(const struct stat *info);
gint64 platform_ctime(const struct stat *info);

/* For a process that serves many clients at once. */
void platform_lift_descriptor_limit(void);
/* For many threads that pass large buffers to each other. */
void platform_tune_allocator(void);
/* Gives freed memory back to the system. */
void platform_trim_memory(void);
