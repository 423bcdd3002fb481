/* The traced code, cut into blocks once and shared by all decoding threads. */
#pragma once

#include "trace/decode/flow.h"

struct hr_machine;
struct hr_block_store;
/* One thread's way into the store. */
struct hr_code;

/*
 * Adds the steps for the instructions in [start, end), as a format whose trace gives ranges needs.
 * `last` is the final step but for its instructions: kind, to, time and flags. Gives false, and
 * adds nothing more, at code that cannot be read. `ns` is HR_NO_TIME if the trace has no time.
 */
bool hr_code_add_range(struct hr_code *code, int32_t pid, uint64_t ns, enum hr_isa isa,
		       uint64_t start, uint64_t end, const struct hr_step *last,
		       struct hr_flow *flow);
