#include "trace/record/bpf_saver.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/kallsyms.h"
#include "base/text.h"
#include "trace/perfdata/sections.h"

#define AT(type, address) ((const type *)(uintptr_t)(address))

static bool get_info(int fd, void *info, uint32_t size)
{
	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, info, &size);
}

/* The kernel tells the arrays' sizes on a first call, and fills them on a second. */
static bool read_program(uint32_t id, struct bpf_prog_info *info, struct hr_buf *storage)
{
	HR_AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
	struct bpf_prog_info sizes = { 0 };
	size_t total = 0;

	if (!get_info(fd, &sizes, sizeof(sizes)))
		return false;
	*info = (struct bpf_prog_info){
		.jited_prog_len = sizes.jited_prog_len,
		.nr_jited_ksyms = sizes.nr_jited_ksyms,
		.nr_jited_func_lens = sizes.nr_jited_func_lens,
		.nr_func_info = sizes.nr_func_info,
		.func_info_rec_size = sizes.func_info_rec_size,
		.nr_line_info = sizes.nr_line_info,
		.line_info_rec_size = sizes.line_info_rec_size,
		.nr_jited_line_info = sizes.nr_jited_line_info,
		.jited_line_info_rec_size = sizes.jited_line_info_rec_size,
		.nr_prog_tags = sizes.nr_prog_tags,
	};
	for (unsigned int i = 0; i < HR_BPF_ARRAY_COUNT; i++)
		total += HR_ALIGN_UP(hr_bpf_info_array(info, i).size, 8);
	hr_buf_fill(storage, 0, total);
	if (storage->failed)
		return false;
	total = 0;
	for (unsigned int i = 0; i < HR_BPF_ARRAY_COUNT; i++) {
		struct hr_bpf_array array = hr_bpf_info_array(info, i);

		*array.address = array.size ? (uintptr_t)storage->data + total : 0;
		total += HR_ALIGN_UP(array.size, 8);
	}
	if (!get_info(fd, info, sizeof(*info)))
		return false;
	info->xlated_prog_len = info->nr_map_ids = 0;
	/* A program that is interpreted, or whose addresses are hidden, has no code to name. */
	return info->jited_ksyms && info->jited_func_lens && info->jited_prog_insns &&
	       info->nr_jited_ksyms == info->nr_jited_func_lens &&
	       info->nr_jited_ksyms == info->nr_prog_tags;
}

static const struct btf *load_types(struct hr_bpf_saver *saver, uint32_t id)
{
	if (id && id != saver->btf_id) {
		btf__free(saver->btf);
		saver->btf = btf__load_from_kernel_by_id(id);
		saver->btf_id = id;
	}
	return id ? saver->btf : NULL;
}

static struct hr_error *save_types(struct hr_bpf_saver *saver, uint32_t id)
{
	const struct btf *btf;
	const void *data;
	uint32_t size;

	if (hr_table_get(&saver->saved_types, id) || !(btf = load_types(saver, id)))
		return NULL;
	data = HR_OR_NOMEM(btf__raw_data(btf, &size));
	saver->too_large += !hr_writer_add_btf(saver->synthesizer->writer, id, data, size);
	return hr_table_put(&saver->saved_types, id, saver);
}

/* The name that the kernel gives one function of a program. */
static void function_name(const struct bpf_prog_info *info, const struct btf *btf, uint32_t number,
			  struct hr_buf *name)
{
	const char *own = info->nr_jited_ksyms > 1 ? "F" : info->name;

	hr_buf_add_str(name, "bpf_prog_");
	for (int i = 0; i < BPF_TAG_SIZE; i++)
		hr_buf_printf(name, "%02x",
			      AT(uint8_t, info->prog_tags)[number * BPF_TAG_SIZE + i]);
	if (btf && info->func_info && number < info->nr_func_info) {
		const struct bpf_func_info *function =
			AT(struct bpf_func_info,
			   info->func_info + (uint64_t)number * info->func_info_rec_size);

		own = btf__name_by_offset(btf, btf__type_by_id(btf, function->type_id)->name_off);
	}
	if (*own)
		hr_buf_printf(name, "_%s", own);
}

static void announce_symbol(struct hr_bpf_saver *saver, uint64_t address, uint32_t size,
			    const char *name)
{
	struct hr_record record = hr_synthetic_record(saver->synthesizer, PERF_RECORD_KSYMBOL, 0);

	record.ksymbol =
		(struct hr_ksymbol_record){ address, size, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, name };
	hr_record_compose(&record, &saver->announcements);
}

static void announce_program(struct hr_bpf_saver *saver, const struct bpf_prog_info *info)
{
	struct hr_record record = hr_synthetic_record(saver->synthesizer, PERF_RECORD_BPF_EVENT, 0);

	for (uint32_t i = 0; i < info->nr_jited_ksyms; i++) {
		HR_AUTO_BUF struct hr_buf name = { 0 };

		function_name(info, load_types(saver, info->btf_id), i, &name);
		announce_symbol(saver, AT(uint64_t, info->jited_ksyms)[i],
				AT(uint32_t, info->jited_func_lens)[i], hr_buf_str(&name));
	}
	record.bpf_event =
		(struct hr_bpf_event_record){ PERF_BPF_EVENT_PROG_LOAD, 0, info->id, info->tag };
	hr_record_compose(&record, &saver->announcements);
	saver->may_have_trampolines |= info->type == BPF_PROG_TYPE_XDP ||
				       info->type == BPF_PROG_TYPE_STRUCT_OPS ||
				       info->type == BPF_PROG_TYPE_LSM;
}

static struct hr_error *save(struct hr_bpf_saver *saver, uint32_t id, bool announce)
{
	HR_AUTO_BUF struct hr_buf storage = { 0 };
	struct bpf_prog_info info;

	if (hr_table_get(&saver->saved_programs, id) || !read_program(id, &info, &storage))
		return hr_buf_check(&storage);
	HR_TRY(save_types(saver, info.btf_id));
	saver->too_large += !hr_writer_add_bpf_program(saver->synthesizer->writer, &info);
	if (announce)
		announce_program(saver, &info);
	return hr_table_put(&saver->saved_programs, id, saver);
}

struct hr_error *hr_bpf_saver_save_all(struct hr_bpf_saver *saver)
{
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		HR_TRY(save(saver, id, true));
	return NULL;
}

struct hr_error *hr_bpf_saver_note(struct hr_bpf_saver *saver,
				   const struct hr_bpf_event_record *event)
{
	if (event->type == PERF_BPF_EVENT_PROG_LOAD)
		return save(saver, event->id, false);
	hr_table_remove(&saver->saved_programs, event->id);
	return NULL;
}

static bool has_trampoline_link(void)
{
	for (uint32_t id = 0; !bpf_link_get_next_id(id, &id);) {
		HR_AUTO_CLOSE int fd = bpf_link_get_fd_by_id(id);
		struct bpf_link_info info = { 0 };

		if (get_info(fd, &info, sizeof(info)) && info.type == BPF_LINK_TYPE_TRACING)
			return true;
	}
	return false;
}

struct image {
	uint64_t address;
	char name[128];
};

typedef HR_VEC(struct image) image_list;

static bool add_image(void *context, const struct hr_kallsym *symbol)
{
	struct image *image;

	if (!symbol->module || strcmp(symbol->module, "bpf") || !symbol->address)
		return true;
	image = HR_VEC_ADD((image_list *)context);
	if (image) {
		image->address = symbol->address;
		snprintf(image->name, sizeof(image->name), "%s", symbol->name);
	}
	return image;
}

static int compare_images(const void *a, const void *b)
{
	return HR_COMPARE(((const struct image *)a)->address, ((const struct image *)b)->address);
}

/* Only kallsyms lists trampolines, and without sizes: a page, or up to whatever comes next. */
static struct hr_error *announce_trampolines(struct hr_bpf_saver *saver)
{
	HR_AUTO_VEC image_list images = { 0 };

	HR_TRY(hr_kallsyms_for_each(HR_KALLSYMS_PATH, add_image, &images));
	HR_VEC_SORT(&images, compare_images);
	HR_VEC_FOR_EACH(image, &images) {
		uint64_t size = getpagesize();

		if (image + 1 < images.items + images.count)
			size = HR_MIN(size, image[1].address - image->address);
		if (!hr_skip_prefix(image->name, "bpf_prog_"))
			announce_symbol(saver, image->address, size, image->name);
	}
	return NULL;
}

struct hr_error *hr_bpf_saver_announce(struct hr_bpf_saver *saver, bool trampolines)
{
	HR_AUTO_BUF struct hr_buf records = { 0 };
	const struct perf_event_header *record;

	/* Reading kallsyms takes longer than all the rest of a start, so it needs a reason. */
	if (trampolines && (saver->may_have_trampolines || has_trampoline_link()))
		HR_TRY(announce_trampolines(saver));
	records = saver->announcements;
	saver->announcements = (struct hr_buf){ 0 };
	for (size_t at = 0; at < records.size; at += record->size) {
		record = (const void *)(records.data + at);
		hr_writer_add(saver->synthesizer->writer, record);
	}
	return hr_buf_check(&records);
}

void hr_bpf_saver_deinit(struct hr_bpf_saver *saver)
{
	hr_table_deinit(&saver->saved_programs);
	hr_table_deinit(&saver->saved_types);
	hr_buf_deinit(&saver->announcements);
	btf__free(saver->btf);
}
