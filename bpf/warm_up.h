/* Asks the kernel, on another CPU, what opening nearly any script will need to know. */
#pragma once

#include "base/thread.h"
#include "base/util.h"

struct hr_warm_up {
	bool is_started;
	pthread_t thread;
};

/* Best effort. End it before any hook runs, which may need to be the only thread. */
struct hr_warm_up hr_warm_up_begin(void);
void hr_warm_up_end(struct hr_warm_up *warm_up);
