/* Fetches what a run wants after its command, in one round trip, and judges it. */
#pragma once

#include "run/verdict.h"

/* Sets the verdict's results and artifacts. Returns @status, or what the test reports make of it. A
 * missing file is the error if @status is 0, and else only told. @started_ns is 0 if the command
 * never started. With --capture-on-fail, a failure leaves the box's evidence in the verdict. */
int collect_files(const RunPlan *plan, Lease *lease, gint64 started_ns, int status,
                  Verdict *verdict, GError **error);
