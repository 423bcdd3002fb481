#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#include "trace/output/header_text.h"
#include "trace/perfdata/bpf_sections.h"

HR_DEFINE_CLEANUP(struct btf, btf__free)

static struct btf *open_btf(const struct hr_header *header, uint32_t wanted)
{
	struct hr_cursor in = hr_header_section(header, HR_FEATURE_BPF_BTF), bytes;
	uint32_t id;

	for (uint32_t left = hr_cursor_u32(&in); left && hr_bpf_next_btf(&in, &id, &bytes);
	     left--) {
		libbpf_print_fn_t printer;
		struct btf *btf;

		if (id != wanted || !hr_cursor_left(&bytes))
			continue;
		printer = libbpf_set_print(NULL);
		btf = btf__new(bytes.at, hr_cursor_left(&bytes));
		libbpf_set_print(printer);
		return btf;
	}
	return NULL;
}

static void add_name(struct hr_buf *out, const struct hr_bpf_entry *entry, const struct btf *btf,
		     uint64_t index)
{
	const struct bpf_prog_info *info = &entry->info;
	struct hr_cursor tag = hr_bpf_entry_array(
		entry, HR_BPF_PROG_TAGS, info->prog_tags + index * BPF_TAG_SIZE, BPF_TAG_SIZE);
	struct hr_cursor function = hr_bpf_entry_array(
		entry, HR_BPF_FUNC_INFO, info->func_info + index * info->func_info_rec_size, 8);
	const struct btf_type *type;

	hr_buf_printf(out, "bpf_prog_%016" PRIx64, __builtin_bswap64(hr_cursor_u64(&tag)));
	hr_cursor_u32(&function);
	type = btf && !function.failed ? btf__type_by_id(btf, hr_cursor_u32(&function)) : NULL;
	if (type)
		hr_buf_printf(out, "_%s", btf__name_by_offset(btf, type->name_off) ?: "");
	else if (info->nr_jited_ksyms > 1)
		hr_buf_add_str(out, "_F");
	else if (info->name[0])
		hr_buf_printf(out, "_%.*s", (int)sizeof(info->name), info->name);
}

static void add_program(struct hr_buf *out, const struct hr_header *header,
			const struct hr_bpf_entry *entry)
{
	const struct bpf_prog_info *info = &entry->info;
	uint64_t count = info->nr_jited_ksyms;
	struct hr_cursor addresses =
		hr_bpf_entry_array(entry, HR_BPF_JITED_KSYMS, info->jited_ksyms, count * 8);
	struct hr_cursor sizes =
		hr_bpf_entry_array(entry, HR_BPF_JITED_FUNC_LENS, info->jited_func_lens, count * 4);
	HR_CLEANUP(btf__free_ptr) struct btf *btf = open_btf(header, info->btf_id);

	if (addresses.failed || sizes.failed)
		return;
	hr_buf_printf(out, "# bpf_prog_info %u:%c", info->id, count == 1 ? ' ' : '\n');
	for (uint64_t i = 0; i < count; i++) {
		if (count > 1)
			hr_buf_printf(out, "# \tsub_prog %" PRIu64 ": ", i);
		add_name(out, entry, btf, i);
		hr_buf_printf(out, " addr 0x%" PRIx64 " size %u\n", hr_cursor_u64(&addresses),
			      hr_cursor_u32(&sizes));
	}
}

static int compare_ids(const void *first, const void *second)
{
	return HR_COMPARE(*(const uint32_t *)first, *(const uint32_t *)second);
}

static int compare_programs(const void *first, const void *second)
{
	const struct hr_bpf_entry *a = first, *b = second;

	return HR_COMPARE(a->info.id, b->info.id);
}

void hr_add_bpf_programs_text(struct hr_buf *out, const struct hr_header *header)
{
	struct hr_cursor in = hr_header_section(header, HR_FEATURE_BPF_PROG_INFO);
	HR_AUTO_VEC HR_VEC(struct hr_bpf_entry) entries = { 0 };
	struct hr_bpf_entry entry, *slot;

	for (uint32_t left = hr_cursor_u32(&in); left && hr_bpf_next_program(&in, &entry); left--) {
		if (entry.info.nr_jited_ksyms && (slot = HR_VEC_ADD(&entries)))
			*slot = entry;
	}
	HR_VEC_SORT(&entries, compare_programs);
	HR_VEC_FOR_EACH(program, &entries)
		add_program(out, header, program);
}

void hr_add_bpf_btf_text(struct hr_buf *out, const struct hr_header *header)
{
	struct hr_cursor in = hr_header_section(header, HR_FEATURE_BPF_BTF), bytes;
	HR_AUTO_VEC HR_VEC(uint32_t) ids = { 0 };
	uint32_t id, *slot;

	for (uint32_t left = hr_cursor_u32(&in); left && hr_bpf_next_btf(&in, &id, &bytes);
	     left--) {
		if ((slot = HR_VEC_ADD(&ids)))
			*slot = id;
	}
	HR_VEC_SORT(&ids, compare_ids);
	HR_VEC_FOR_EACH(sorted, &ids)
		hr_buf_printf(out, "# btf info of id %u\n", *sorted);
}
