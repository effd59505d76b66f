/* What `config show` prints. Both begin with what scripts read from 0.46. */
#pragma once

#include "config/config.h"

/* Ends with a table of the keys that are set, or of @all, and where each came from. */
char *config_show_text(const Config *config, gboolean all);

/* Every key under its name in YAML, and "sources". */
json_t *config_show_json(const Config *config);
