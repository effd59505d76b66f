/* The archive of --capture-on-fail. */
#pragma once

#include "run/verdict.h"

/* For the box's files to go in. */
Archive *bundle_new(const char *root, const char *run_id);

/* Adds the log and the record of a run that has ended to the verdict's evidence, and packs it. A
 * failure is only told. */
void bundle_finish(const RunPlan *plan, const RunRecord *record, Verdict *verdict);
