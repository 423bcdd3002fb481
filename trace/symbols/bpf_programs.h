/* The code and source lines of BPF programs, from a recording's PROG_INFO and BTF. */
#pragma once

#include "trace/symbols/image.h"

/* Zeroed is empty. */
struct hr_bpf_programs {
	struct hr_table by_id;
	struct hr_table functions; /* by address; a list, since addresses are reused */
	struct hr_table strings;   /* by BTF id */
	struct hr_table loads;	   /* by id, when its load was announced */
};

/* These take the content of a feature section. What is malformed is skipped with a warning. */
HR_MUST_USE struct hr_error *hr_bpf_programs_add(struct hr_bpf_programs *programs,
						 struct hr_cursor section,
						 const struct hr_log *log);
HR_MUST_USE struct hr_error *hr_bpf_programs_add_btf(struct hr_bpf_programs *programs,
						     struct hr_cursor section,
						     const struct hr_log *log);
/* `when` counts as an image's `registered` does, and is not 0. */
HR_MUST_USE struct hr_error *hr_bpf_programs_note_load(struct hr_bpf_programs *programs,
						       uint32_t id, uint64_t when);
void hr_bpf_programs_deinit(struct hr_bpf_programs *programs);

/* Both return a count, 0 if nothing was recorded for the image. They need the machine's lock. */
size_t hr_bpf_programs_read(struct hr_bpf_programs *programs, struct hr_image *image,
			    uint64_t offset, void *bytes, size_t size);
size_t hr_bpf_programs_lines(struct hr_bpf_programs *programs, struct hr_image *image,
			     const struct hr_bpf_line **lines);
