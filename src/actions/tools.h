/* The actions that set a tool up. Each takes a version that matches from the box's PATH or its tool
 * cache, and else installs one there. */
#pragma once

#include "actions/builtin.h"

gboolean tools_set_up_node(Use *use, GError **error);
gboolean tools_set_up_pnpm(Use *use, GError **error);
gboolean tools_set_up_go(Use *use, GError **error);
gboolean tools_set_up_python(Use *use, GError **error);
gboolean tools_set_up_uv(Use *use, GError **error);
