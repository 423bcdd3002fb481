/* A recording's header as the comment lines of `perf script --header`. */
#pragma once

#include "trace/perfdata/header.h"

/* `full` adds the long sections: topology and caches. */
void hr_add_header_text(struct hr_buf *out, const struct hr_header *header, bool full);
/* Every member that is not zero, each as ", name = value". */
void hr_add_attr_text(struct hr_buf *out, const struct perf_event_attr *attr);
/* The BPF programs, with their names and addresses, and the ids of their BTF. */
void hr_add_bpf_programs_text(struct hr_buf *out, const struct hr_header *header);
void hr_add_bpf_btf_text(struct hr_buf *out, const struct hr_header *header);
