/* Creates the machine and feeds it. */
#include "trace/symbols/machine.h"

#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "trace/symbols/generated.h"
#include "trace/symbols/state.h"

static uint16_t arch_of(const char *name)
{
	static const struct {
		const char *pattern;
		uint16_t machine;
	} arches[] = {
		{ "x86_64", EM_X86_64 }, { "i?86", EM_386 },	   { "aarch64*", EM_AARCH64 },
		{ "arm64", EM_AARCH64 }, { "armv8*", EM_AARCH64 }, { "arm*", EM_ARM },
		{ "riscv*", EM_RISCV },	 { "ppc64*", EM_PPC64 },   { "ppc", EM_PPC },
		{ "s390*", EM_S390 },	 { "mips*", EM_MIPS },
	};

	HR_ARRAY_FOR_EACH(arch, arches)
		if (!fnmatch(arch->pattern, name, 0))
			return arch->machine;
	return EM_NONE;
}

static struct hr_error *copy_string(const char *text, const char **copy)
{
	*copy = text ? HR_OR_NOMEM(strdup(text)) : NULL;
	return NULL;
}

struct hr_error *hr_machine_create(const struct hr_machine_options *options,
				   struct hr_machine **out)
{
	HR_AUTO_MACHINE struct hr_machine *machine = HR_OR_NOMEM(calloc(1, sizeof(*machine)));
	const char *symfs = options->symfs ?: "";
	size_t length = strlen(symfs);
	struct utsname host;

	machine->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	machine->options = (struct hr_machine_options){ .no_demangle = options->no_demangle,
							.live = options->live,
							.log = options->log };
	machine->has_symfs = length;
	while (length && symfs[length - 1] == '/')
		length--;
	machine->options.symfs = HR_OR_NOMEM(strndup(symfs, length));
	HR_TRY(copy_string(options->kallsyms, &machine->options.kallsyms));
	HR_TRY(copy_string(options->vmlinux, &machine->options.vmlinux));
	HR_TRY(copy_string(options->kcore_dir, &machine->options.kcore_dir));
	if (!uname(&host))
		machine->arch = arch_of(host.machine);
	machine->is_from_here = options->live;
	hr_locator_init(&machine->unwinding, machine, false);
	hr_kept_init(&machine->kept, !length);
	HR_TRY(hr_kernel_init(machine));
	*out = HR_TAKE(machine);
	return NULL;
}

void hr_machine_destroy(struct hr_machine *machine)
{
	if (!machine)
		return;
	hr_kept_deinit(&machine->kept);
	HR_VEC_DEINIT(&machine->watched);
	hr_tasks_deinit(&machine->tasks);
	hr_kernel_deinit(&machine->kernel);
	hr_returns_deinit(&machine->returns);
	hr_patches_deinit(&machine->patches);
	hr_bpf_programs_deinit(&machine->bpf);
	HR_VEC_FOR_EACH(image, &machine->images)
		hr_image_destroy(*image);
	HR_VEC_DEINIT(&machine->images);
	hr_table_deinit(&machine->images_by_key);
	HR_TABLE_FOR_EACH(slot, &machine->listed_files)
		free(slot->value);
	hr_table_deinit(&machine->listed_files);
	free((char *)machine->options.symfs);
	free((char *)machine->options.kallsyms);
	free((char *)machine->options.vmlinux);
	free((char *)machine->options.kcore_dir);
	free(machine->release);
	free(machine);
}

bool hr_machine_warn(const struct hr_machine *machine, struct hr_error *error)
{
	if (!error)
		return false;
	hr_warn(machine->options.log, "%s", error->message);
	hr_error_free(error);
	return true;
}

bool hr_machine_is_foreign(struct hr_machine *machine)
{
	struct utsname host;

	if (machine->options.live || uname(&host))
		return false;
	if (machine->arch != arch_of(host.machine))
		return true;
	return machine->release ? strcmp(machine->release, host.release)
				: hr_kernel_has_moved(machine);
}

const struct hr_listed_file *hr_machine_listed_file(const struct hr_machine *machine,
						    const char *path)
{
	return hr_table_get(&machine->listed_files, hr_hash_bytes(path, strlen(path)));
}

static struct hr_error *list_file(struct hr_machine *machine, const char *key,
				  const struct hr_file_build_id *entry)
{
	size_t size = strlen(entry->path) + 1;
	HR_AUTO_FREE struct hr_listed_file *file = HR_OR_NOMEM(malloc(sizeof(*file) + size));
	uint64_t hash = hr_hash_bytes(key, strlen(key));

	file->id = hr_build_id_of(entry->id, entry->size);
	memcpy(file->path, entry->path, size);
	free(hr_table_remove(&machine->listed_files, hash));
	HR_TRY(hr_table_put(&machine->listed_files, hash, file));
	file = NULL;
	return NULL;
}

static struct hr_error *add_build_id(struct hr_machine *machine,
				     const struct hr_file_build_id *entry)
{
	char name[HR_MODULE_NAME_SIZE];

	if (entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
		return NULL;
	if (entry->cpumode == PERF_RECORD_MISC_KERNEL)
		HR_TRY(list_file(machine,
				 hr_kernel_module_name(entry->path, name) ? name : HR_KERNEL_NAME,
				 entry));
	return list_file(machine, entry->path, entry);
}

struct hr_error *hr_machine_add_header(struct hr_machine *machine, const struct hr_header *header)
{
	struct utsname host;

	machine->generation++;
	machine->renamings++;
	machine->is_from_here |=
		header->hostname && !uname(&host) && !strcmp(header->hostname, host.nodename);
	machine->ended = header->modified ? (header->modified + 1) * 1000000000ll : INT64_MAX;
	if (!machine->kept.entries.count)
		HR_TRY(hr_kept_index(&machine->kept, header->kept_files));
	if (header->arch && *header->arch) {
		machine->arch = arch_of(header->arch);
		machine->arch_known = machine->arch != EM_NONE;
	}
	if (header->os_release && *header->os_release && !machine->release)
		machine->release = HR_OR_NOMEM(strdup(header->os_release));
	while (machine->listed_count < header->build_ids.count)
		HR_TRY(add_build_id(machine, &header->build_ids.items[machine->listed_count++]));
	HR_TRY(hr_bpf_programs_add_btf(&machine->bpf, hr_header_section(header, HR_FEATURE_BPF_BTF),
				       machine->options.log));
	return hr_bpf_programs_add(&machine->bpf,
				   hr_header_section(header, HR_FEATURE_BPF_PROG_INFO),
				   machine->options.log);
}

static uint64_t time_of(const struct hr_record *record)
{
	return record->sample.time == HR_NO_TIME ? 0 : record->sample.time;
}

static uint8_t cpumode_of(const struct hr_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static struct hr_error *feed_mmap(struct hr_machine *machine, const struct hr_record *record)
{
	const struct hr_mmap_record *mmap = &record->mmap;
	struct hr_mapping mapping = { .start = mmap->start,
				      .end = mmap->start + HR_MIN(mmap->size, ~mmap->start),
				      .offset = mmap->offset,
				      .time = time_of(record) };
	struct hr_process *process;

	if (cpumode_of(record) == PERF_RECORD_MISC_GUEST_KERNEL)
		return NULL;
	if (cpumode_of(record) == PERF_RECORD_MISC_KERNEL)
		return hr_kernel_map(machine, mmap, &mapping);
	HR_TRY(hr_tasks_process(&machine->tasks, mmap->pid, mmap->tid, &process));
	HR_TRY(hr_image_of_mapping(machine, mmap, mapping.time, &mapping.image));
	if (mapping.image->identity)
		mapping.offset = mapping.start;
	else if (mapping.image->dso.kind == HR_DSO_VDSO)
		mapping.offset = 0;
	return hr_space_map(&process->maps, &mapping);
}

static struct hr_error *feed_comm(struct hr_machine *machine, const struct hr_record *record)
{
	/* The maps outlive an exec, because the rest of execve() still has the old user stack. */
	return hr_tasks_rename(&machine->tasks, &record->comm, time_of(record));
}

static struct hr_error *feed_fork(struct hr_machine *machine, const struct hr_record *record)
{
	bool synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC;

	return hr_tasks_fork(&machine->tasks, &record->task, !synthesized, time_of(record));
}

static struct hr_error *feed_exit(struct hr_machine *machine, const struct hr_record *record)
{
	return hr_tasks_exit(&machine->tasks, record->task.tid);
}

static struct hr_error *create_function(struct hr_machine *machine, const struct hr_record *record,
					struct hr_image **out)
{
	const struct hr_ksymbol_record *ksymbol = &record->ksymbol;
	bool is_program = ksymbol->type == PERF_RECORD_KSYMBOL_TYPE_BPF &&
			  hr_skip_prefix(ksymbol->name, "bpf_prog_");
	struct hr_image *image;

	if (cpumode_of(record) == PERF_RECORD_MISC_USER)
		HR_TRY(hr_image_create(machine, HR_DSO_SCRIPT, "[script]", ksymbol->name, &image));
	else
		HR_TRY(hr_image_create(machine, is_program ? HR_DSO_BPF : HR_DSO_KSYMBOL,
				       ksymbol->name, ksymbol->name, &image));
	image->function = (struct hr_symbol){ .name = image->dso.short_name,
					      .name_length = strlen(ksymbol->name),
					      .end = ksymbol->size };
	image->dso.short_name = image->dso.name;
	image->address = ksymbol->address;
	image->registered = machine->generation;
	image->unregistered = UINT64_MAX;
	*out = image;
	return NULL;
}

static struct hr_error *feed_ksymbol(struct hr_machine *machine, const struct hr_record *record)
{
	const struct hr_ksymbol_record *ksymbol = &record->ksymbol;
	struct hr_mapping mapping = {
		.start = ksymbol->address,
		.end = ksymbol->address + HR_MIN((uint64_t)ksymbol->size, ~ksymbol->address),
		.time = time_of(record),
	};
	struct hr_space *space = &machine->kernel.ksymbols;
	struct hr_validity unused = HR_ALWAYS_VALID;

	if (cpumode_of(record) == PERF_RECORD_MISC_USER) {
		struct hr_process *process;

		HR_TRY(hr_tasks_process(&machine->tasks, record->sample.pid, record->sample.pid,
					&process));
		space = &process->functions;
	}

	const struct hr_mapping *old = hr_space_find(space, HR_TIME_LATEST, mapping.start, &unused);

	if (old && old->image)
		old->image->unregistered = machine->generation;
	if (!(ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		HR_TRY(create_function(machine, record, &mapping.image));
	return hr_space_map(space, &mapping);
}

struct hr_error *hr_machine_add_function(struct hr_machine *machine, const char *name,
					 uint64_t address, uint64_t size,
					 const struct hr_stored_code *code)
{
	struct hr_mapping mapping = { .start = address, .end = address + size };
	struct hr_image *image;

	HR_TRY(hr_image_create(machine, code ? HR_DSO_BPF : HR_DSO_HELPER,
			       code ? name : HR_KERNEL_NAME, name, &image));
	image->function = (struct hr_symbol){ 0, size, image->dso.short_name, strlen(name) };
	image->dso.short_name = image->dso.name;
	if (code)
		image->stored = *code;
	mapping.image = image;
	machine->generation++;
	return hr_space_map(&machine->kernel.ksymbols, &mapping);
}

static struct hr_error *feed_bpf_event(struct hr_machine *machine, const struct hr_record *record)
{
	if (record->bpf_event.type != PERF_BPF_EVENT_PROG_LOAD)
		return NULL;
	return hr_bpf_programs_note_load(&machine->bpf, record->bpf_event.id, machine->generation);
}

static struct hr_error *feed_text_poke(struct hr_machine *machine, const struct hr_record *record)
{
	return hr_patches_add(&machine->patches, &record->text_poke, time_of(record));
}

static struct hr_error *feed_feature(struct hr_machine *machine, const struct hr_record *record)
{
	struct hr_cursor body = hr_cursor_of(record->bytes, record->size);

	hr_cursor_bytes(&body, sizeof(struct perf_event_header));
	switch (hr_cursor_u64(&body)) {
	case HR_FEATURE_BPF_PROG_INFO:
		return hr_bpf_programs_add(&machine->bpf, body, machine->options.log);
	case HR_FEATURE_BPF_BTF:
		return hr_bpf_programs_add_btf(&machine->bpf, body, machine->options.log);
	}
	return NULL;
}

struct hr_error *hr_machine_feed(struct hr_machine *machine, const struct hr_record *record)
{
	static struct hr_error *(*const feeders[])(struct hr_machine *,
						   const struct hr_record *) = {
		[PERF_RECORD_MMAP] = feed_mmap,
		[PERF_RECORD_MMAP2] = feed_mmap,
		[PERF_RECORD_COMM] = feed_comm,
		[PERF_RECORD_FORK] = feed_fork,
		[PERF_RECORD_EXIT] = feed_exit,
		[PERF_RECORD_KSYMBOL] = feed_ksymbol,
		[PERF_RECORD_BPF_EVENT] = feed_bpf_event,
		[PERF_RECORD_TEXT_POKE] = feed_text_poke,
		[HR_RECORD_HEADER_FEATURE] = feed_feature,
	};

	if (record->type >= HR_ARRAY_SIZE(feeders) || !feeders[record->type])
		return NULL;
	machine->generation++;
	return feeders[record->type](machine, record);
}

void hr_machine_forget(struct hr_machine *machine, size_t keep)
{
	hr_generated_tidy(machine);
	machine->generation += hr_tasks_forget(&machine->tasks, keep);
}

const uint64_t *hr_machine_generation(const struct hr_machine *machine)
{
	return &machine->generation;
}
