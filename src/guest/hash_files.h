/* hashFiles() of a workflow's expressions. It sees what earlier steps made, so the box answers. */
#pragma once

#include "guest/guest.h"

gboolean serve_hash_files(Call *call, GError **error);
