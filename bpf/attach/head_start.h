/*
 * The first to attach to any tracepoint soon after another lost its last user waits for a whole RCU
 * grace period. When runs follow each other, a thread sits that out while the script is compiled.
 */
#pragma once

#include "base/thread.h"

/* Zeroed, it does nothing. */
struct hr_head_start {
	struct hr_aside waiter;
	int link;
};

/* Best effort. Call it before loading anything; it acts only if a brief run has just ended. */
void hr_head_start_begin(struct hr_head_start *head_start);
/* Call it once all is attached, since it is itself a tracepoint's last user. */
void hr_head_start_end(struct hr_head_start *head_start);
