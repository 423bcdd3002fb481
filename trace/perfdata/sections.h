/* Lays out the parts of feature sections, for writing. Each call appends to `out`. */
#pragma once

#include <linux/bpf.h>

#include "base/buf.h"
#include "trace/perfdata/events.h"

/* Pads with zeros until the bytes from `start` on are a multiple of `alignment`. */
static inline void hr_section_align(struct hr_buf *out, size_t start, size_t alignment)
{
	hr_buf_fill(out, 0, (alignment - (out->size - start) % alignment) % alignment);
}

/* All of HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC and CPUID, and a part of many others. */
void hr_section_add_string(struct hr_buf *out, const char *text);

/* Attributes are stored at the size that perf 6.1 has, whatever headers this was built with. */
enum {
	HR_PORTABLE_ATTR_SIZE = PERF_ATTR_SIZE_VER7
};
void hr_section_add_attr(struct hr_buf *out, const struct perf_event_attr *attr);

/* All of EVENT_DESC. */
void hr_section_add_events(struct hr_buf *out, const struct hr_event_set *events);

/* The arrays of a bpf_prog_info. Their numbers are the bits of an entry's `arrays`. */
enum {
	HR_BPF_ARRAY_COUNT = 9
};

struct hr_bpf_array {
	__u64 *address;
	uint64_t size;
};

struct hr_bpf_array hr_bpf_info_array(struct bpf_prog_info *info, unsigned int number);

/* One entry of BPF_PROG_INFO, whose count comes first. A zero array of `info` is left out. */
void hr_section_add_bpf_program(struct hr_buf *out, const struct bpf_prog_info *info);
