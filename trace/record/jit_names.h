/* Names for this process's JITted hooks: in the recording, and for perf in /tmp/perf-PID.map. */
#pragma once

#include "trace/record/synthesize.h"

/* Zeroed is empty. */
struct hr_jit_names {
	HR_VEC(struct hr_script_symbol) symbols; /* whose names it owns */
	pid_t pid;
	bool has_map_file;
};

HR_MUST_USE struct hr_error *hr_jit_names_add(struct hr_jit_names *names,
					      const struct hr_script_symbol *symbol);
/* Adds a KSYMBOL record of user mode for each. */
void hr_jit_names_announce(const struct hr_jit_names *names,
			   const struct hr_synthesizer *synthesizer);
/* Writes perf's map file at the first sample in a hook, so that other runs leave nothing in /tmp.
 */
void hr_jit_names_note(struct hr_jit_names *names, const struct hr_sample *sample);
void hr_jit_names_deinit(struct hr_jit_names *names);
