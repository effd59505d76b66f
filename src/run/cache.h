/* The package caches that a box keeps outside its workspaces. */
#pragma once

#include "lease/lease.h"

gboolean cache_print_stats(const Config *config, const LeaseRequest *box, gboolean json,
                           GError **error);
/* @kind is one kind, or "all". */
gboolean cache_purge(const Config *config, const LeaseRequest *box, const char *kind,
                     GError **error);
void cache_print_volumes(const Config *config, gboolean json);
