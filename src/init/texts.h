/* The texts of the files that `init` writes. Every result is the caller's to free. */
#pragma once

#include "init/detect.h"

/* Each may be NULL: no provider is named, nothing hydrates, detection was not asked for. */
char *config_text(const char *provider, const char *workflow, const Detection *detection);
char *workflow_text(const Detection *detection);
char *skill_text(const Detection *detection);
