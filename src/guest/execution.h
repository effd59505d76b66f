/* The thread that owns a run's processes: its setup steps, then its command. It needs no client. */
#pragma once

#include "guest/guest.h"
#include "guest/runs.h"

void execution_start(Run *run, const Call *call);
