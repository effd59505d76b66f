/* The box's side of `crabbox pull`. */
#pragma once

#include "guest/guest.h"

gboolean serve_pull(Call *call, GError **error);
