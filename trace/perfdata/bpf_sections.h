/* The entries of the BPF_PROG_INFO and BPF_BTF sections. Each section starts with a 32-bit count.
 */
#pragma once

#include <linux/bpf.h>

#include "base/cursor.h"

/* The bits of an entry's mask of arrays. */
enum hr_bpf_array_bit {
	HR_BPF_JITED_INSNS = 0,
	HR_BPF_JITED_KSYMS = 3,
	HR_BPF_JITED_FUNC_LENS = 4,
	HR_BPF_FUNC_INFO = 5,
	HR_BPF_LINE_INFO = 6,
	HR_BPF_JITED_LINE_INFO = 7,
	HR_BPF_PROG_TAGS = 8,
};

struct hr_bpf_entry {
	struct bpf_prog_info info; /* its pointers are offsets into `data` */
	uint64_t arrays;
	struct hr_cursor data;
};

static inline bool hr_bpf_next_program(struct hr_cursor *section, struct hr_bpf_entry *entry)
{
	uint32_t info_size = hr_cursor_u32(section), data_size = hr_cursor_u32(section);
	struct hr_cursor info;

	*entry = (struct hr_bpf_entry){ .arrays = hr_cursor_u64(section) };
	info = hr_cursor_sub(section, info_size);
	hr_cursor_read(&info, &entry->info, HR_MIN(hr_cursor_left(&info), sizeof(entry->info)));
	entry->data = hr_cursor_sub(section, data_size);
	return !section->failed;
}

/* It has failed if the array is absent or lies outside the data. */
static inline struct hr_cursor hr_bpf_entry_array(const struct hr_bpf_entry *entry,
						  enum hr_bpf_array_bit array, uint64_t offset,
						  uint64_t size)
{
	struct hr_cursor data = entry->data;

	data.failed |= !(entry->arrays >> array & 1);
	hr_cursor_bytes(&data, offset);
	return hr_cursor_sub(&data, size);
}

static inline bool hr_bpf_next_btf(struct hr_cursor *section, uint32_t *id, struct hr_cursor *btf)
{
	*id = hr_cursor_u32(section);
	*btf = hr_cursor_sub(section, hr_cursor_u32(section));
	return !section->failed;
}
