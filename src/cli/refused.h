/* Commands and flags that Crabbox 0.46 has and we do not, so that they are not taken for typos.
 * These are asked only about a name that no command has. Each gives what to use in its place, or
 * NULL if the name is not one of them. */
#pragma once

const char *refused_command(const char *name);
/* @name has no dashes. */
const char *refused_flag(const char *command, const char *name);
