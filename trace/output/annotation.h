/* A function's source with the samples of each line: for BPF programs, from the recording alone. */
#pragma once

#include "trace/frames.h"

struct hr_annotation;

/* `pattern` is a name or a glob. A BPF program also answers to its name without "bpf_prog_TAG_". */
HR_MUST_USE struct hr_error *hr_annotation_create(const char *pattern, struct hr_machine *machine,
						  struct hr_annotation **annotation);
void hr_annotation_destroy(struct hr_annotation *annotation);
HR_DEFINE_CLEANUP(struct hr_annotation, hr_annotation_destroy)

HR_MUST_USE struct hr_error *hr_annotation_add(struct hr_annotation *annotation,
					       const struct hr_sample *sample);

/* Fails, and suggests a name, if no sample was in such a function or below it. */
HR_MUST_USE struct hr_error *hr_annotation_write(struct hr_annotation *annotation,
						 struct hr_buf *out);
