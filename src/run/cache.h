/* The package caches that a box keeps outside its workspaces. @id may be NULL, as for lease_use().
 */
#pragma once

#include "config/config.h"

gboolean cache_print_stats(const Config *config, const char *id, gboolean json, GError **error);
/* @kind is one kind, or "all". */
gboolean cache_purge(const Config *config, const char *id, const char *kind, GError **error);
void cache_print_volumes(const Config *config, gboolean json);
