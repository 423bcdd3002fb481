/* Saves the code, types and source lines of loaded BPF programs, so that they outlive them. */
#pragma once

#include "trace/record/synthesize.h"

/* Zeroed, but for the synthesizer, is empty. */
struct hr_bpf_saver {
	const struct hr_synthesizer *synthesizer;
	struct hr_table saved_programs, saved_types; /* by id */
	struct hr_buf announcements; /* records, which must wait until the writer has begun */
	struct btf *btf;	     /* the latest, which the next program often shares */
	uint32_t btf_id;
	bool may_have_trampolines;
	size_t too_large; /* for a pipe */
};

/* Saves all that are loaded now. Without the privilege to see them, there are none. */
HR_MUST_USE struct hr_error *hr_bpf_saver_save_all(struct hr_bpf_saver *saver);
/* Adds KSYMBOL and BPF_EVENT records for those, and if asked for their trampolines. */
HR_MUST_USE struct hr_error *hr_bpf_saver_announce(struct hr_bpf_saver *saver, bool trampolines);

/* Call this for each BPF_EVENT, at once: a program can be read only while it is loaded. */
HR_MUST_USE struct hr_error *hr_bpf_saver_note(struct hr_bpf_saver *saver,
					       const struct hr_bpf_event_record *event);
void hr_bpf_saver_deinit(struct hr_bpf_saver *saver);
