/* Asks the kernel what opening nearly any script will need to know, which is then remembered. */
#pragma once

#include "base/error.h"

/* A job for hr_aside_begin(). End it before any hook runs, which may need to be the only thread. */
HR_MUST_USE struct hr_error *hr_warm_up(void *unused);
