#include "trace/perfdata/sections.h"

/* perf refuses a bpf_prog_info longer than its own, which for perf 6.1 has this size. */
enum {
	PORTABLE_INFO_SIZE = 232
};

void hr_section_add_string(struct hr_buf *out, const char *text)
{
	size_t length = strlen(text), padded = HR_ALIGN_UP(length + 1, HR_STRING_ALIGN);

	hr_buf_add_u32(out, padded);
	hr_buf_add(out, text, length);
	hr_buf_fill(out, 0, padded - length);
}

void hr_section_add_events(struct hr_buf *out, const struct hr_event_set *events)
{
	hr_buf_add_u32(out, events->list.count);
	hr_buf_add_u32(out, HR_PORTABLE_ATTR_SIZE);
	HR_VEC_FOR_EACH(event, &events->list) {
		hr_section_add_attr(out, &(*event)->attr);
		hr_buf_add_u32(out, (*event)->ids.count);
		hr_section_add_string(out, (*event)->name);
		hr_buf_add(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
	}
}

void hr_section_add_attr(struct hr_buf *out, const struct perf_event_attr *attr)
{
	struct perf_event_attr copy = *attr;

	copy.size = HR_PORTABLE_ATTR_SIZE;
	hr_buf_add(out, &copy, copy.size);
}

struct hr_bpf_array hr_bpf_info_array(struct bpf_prog_info *info, unsigned int number)
{
	const struct hr_bpf_array arrays[HR_BPF_ARRAY_COUNT] = {
		{ &info->jited_prog_insns, info->jited_prog_len },
		{ &info->xlated_prog_insns, info->xlated_prog_len },
		{ &info->map_ids, info->nr_map_ids * sizeof(uint32_t) },
		{ &info->jited_ksyms, info->nr_jited_ksyms * sizeof(uint64_t) },
		{ &info->jited_func_lens, info->nr_jited_func_lens * sizeof(uint32_t) },
		{ &info->func_info, (uint64_t)info->nr_func_info * info->func_info_rec_size },
		{ &info->line_info, (uint64_t)info->nr_line_info * info->line_info_rec_size },
		{ &info->jited_line_info,
		  (uint64_t)info->nr_jited_line_info * info->jited_line_info_rec_size },
		{ &info->prog_tags, (uint64_t)info->nr_prog_tags * BPF_TAG_SIZE },
	};

	return arrays[number];
}

void hr_section_add_bpf_program(struct hr_buf *out, const struct bpf_prog_info *info)
{
	uint32_t info_size = HR_MIN(sizeof(*info), (size_t)PORTABLE_INFO_SIZE);
	HR_AUTO_BUF struct hr_buf data = { 0 };
	struct bpf_prog_info stored = *info;
	uint64_t present = 0;

	for (unsigned int i = 0; i < HR_BPF_ARRAY_COUNT; i++) {
		struct hr_bpf_array array = hr_bpf_info_array(&stored, i);
		size_t offset = data.size;

		if (!*array.address)
			continue;
		hr_buf_add(&data, (const void *)(uintptr_t)*array.address, array.size);
		hr_section_align(&data, 0, 8);
		*array.address = offset;
		present |= 1u << i;
	}
	hr_buf_add_u32(out, info_size);
	hr_buf_add_u32(out, data.size);
	hr_buf_add_u64(out, present);
	hr_buf_add(out, &stored, info_size);
	hr_buf_add(out, data.data, data.size);
	out->failed |= data.failed;
}
