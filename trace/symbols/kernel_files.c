/* Finds and reads the recorded kernel's kallsyms, kcore and vmlinux, and no other kernel's. */
#include <fcntl.h>

#include "base/kallsyms.h"
#include "base/proc.h"
#include "base/text.h"
#include "trace/symbols/elf_symbols.h"
#include "trace/symbols/state.h"

enum {
	PAGE = 4096,
	MOST_COMPARED = 64 << 10,
};

struct likeness {
	const struct hr_kernel *kernel;
	bool starts_alike, ends_alike;
};

static bool compare_kallsym(void *context, const struct hr_kallsym *symbol)
{
	struct likeness *likeness = context;
	const struct hr_kernel *kernel = likeness->kernel;

	if (!strcmp(symbol->name, kernel->anchor))
		likeness->starts_alike = symbol->address == kernel->anchor_address;
	/* Recorders differ in where they end the kernel's mapping. */
	if (!strcmp(symbol->name, "_etext") || !strcmp(symbol->name, "_edata"))
		likeness->ends_alike |= kernel->end - symbol->address < PAGE;
	return true;
}

static bool lies_elsewhere(const struct hr_kernel *kernel)
{
	struct likeness likeness = { .kernel = kernel };

	hr_error_free(hr_kallsyms_for_each(HR_KALLSYMS_PATH, compare_kallsym, &likeness));
	return !likeness.starts_alike || !likeness.ends_alike;
}

bool hr_kernel_has_moved(struct hr_machine *machine)
{
	struct hr_kernel *kernel = &machine->kernel;

	if (kernel->end)
		HR_ONCE(machine, kernel->compared, kernel->has_moved = lies_elsewhere(kernel));
	return kernel->has_moved;
}

static struct hr_build_id recorded_id(const struct hr_machine *machine)
{
	return hr_image_build_id(machine, machine->kernel.whole.image);
}

bool hr_kernel_is_running(struct hr_machine *machine)
{
	struct hr_build_id recorded = recorded_id(machine), running;

	if (recorded.size && hr_build_id_of_kernel(NULL, &running))
		return hr_build_id_equal(&recorded, &running);
	return !hr_machine_is_foreign(machine);
}

/* A file beside the kallsyms in use, if that has its usual name; else NULL. */
static char *sibling_path(const struct hr_kernel *kernel, const char *name)
{
	const char *base = basename(kernel->kallsyms);

	return strcmp(base, "kallsyms") ? NULL
					: hr_format("%.*s%s", (int)(base - kernel->kallsyms),
						    kernel->kallsyms, name);
}

static struct hr_error *place_module(void *context, const struct hr_module *module)
{
	struct hr_kernel *kernel = context;

	HR_VEC_FOR_EACH(listed, &kernel->list.modules)
		if (!strcmp(listed->name, module->name))
			listed->address = module->address;
	return NULL;
}

static bool starts_alike(const char *path, int other)
{
	HR_AUTO_FCLOSE FILE *file = fopen(path, "re");
	char ours[PAGE], theirs[PAGE];

	/* Per-CPU variables may come first, and their small offsets are the same in every boot. */
	for (off_t at = 0; at < MOST_COMPARED; at += PAGE) {
		if (!file || fread(ours, 1, PAGE, file) != PAGE ||
		    pread(other, theirs, PAGE, at) != PAGE || memcmp(ours, theirs, PAGE))
			return false;
		if (memmem(ours, PAGE, "\nffff", strlen("\nffff")))
			break;
	}
	return true;
}

/*
 * The running kernel takes long to list its symbols. A recorder's copy says the same if it is of
 * this kernel with these modules, and starts with the same addresses. Gives -1 if there is none.
 */
static int open_fresh_copy(const struct hr_machine *machine)
{
	struct hr_build_id id;

	if (machine->options.live || !machine->kept.uses_cache ||
	    strcmp(machine->kernel.kallsyms, HR_KALLSYMS_PATH))
		return -1;
	hr_error_free(hr_kept_id_of_kernel(&id));

	HR_AUTO_CLOSE int fd = id.size ? hr_cache_find(&id, HR_KEPT_KALLSYMS) : -1;

	return fd >= 0 && starts_alike(HR_KALLSYMS_PATH, fd) ? HR_TAKE_FD(fd) : -1;
}

static struct hr_error *read_kallsyms(struct hr_kernel *kernel, const char *path)
{
	HR_TRY(hr_kallsyms_index_read(&kernel->list, path));
	if (!kernel->list.lines.count)
		return hr_error_new(
			"%s shows no addresses; run as root or lower kernel.kptr_restrict",
			kernel->kallsyms);
	if (kernel->anchor_address) {
		uint64_t listed = hr_kallsyms_index_address(&kernel->list, kernel->anchor);

		if (!listed)
			return hr_error_new("%s is not the recorded kernel's: it has no %s",
					    kernel->kallsyms, kernel->anchor);
		kernel->shift = listed - kernel->anchor_address;
	}
	if (!kernel->module_list)
		kernel->module_list = sibling_path(kernel, "modules");
	return kernel->module_list ? hr_modules_for_each(kernel->module_list, place_module, kernel)
				   : NULL;
}

static struct hr_error *read_kcore_segments(struct hr_kernel *kernel, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    header.p_vaddr + header.p_filesz > header.p_vaddr)
			HR_VEC_PUSH(&kernel->kcore_segments,
				    (struct hr_elf_segment){ .address = header.p_vaddr,
							     .offset = header.p_offset,
							     .file_size = header.p_filesz });
	return NULL;
}

/* /proc/kcore cannot be mapped, so this reads through a descriptor. */
static struct hr_error *open_kcore(struct hr_kernel *kernel)
{
	HR_AUTO_FREE char *path = sibling_path(kernel, "kcore");
	HR_AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct hr_error *error = read_kcore_segments(kernel, elf);

	elf_end(elf);
	if (kernel->kcore_segments.count)
		kernel->kcore = HR_TAKE_FD(fd);
	return error;
}

/* Memory shows the recorded code only if the kernel and its modules are where they were. */
static bool is_in_place(struct hr_machine *machine)
{
	const struct hr_kernel *kernel = &machine->kernel;

	HR_VEC_FOR_EACH(address, &kernel->module_addresses) {
		bool found = false;

		for (size_t i = 0; !found && i < kernel->list.modules.count; i++)
			found = kernel->list.modules.items[i].address == *address;
		if (!found && !strcmp(kernel->kallsyms, HR_KALLSYMS_PATH))
			return false;
	}
	return !kernel->shift;
}

static char *if_readable(char *path)
{
	HR_AUTO_FREE char *owned = path;

	return owned && !access(owned, R_OK) ? HR_TAKE(owned) : NULL;
}

/* The copy that was made while recording, which the recording itself holds if it is `recorded`. */
static char *kept_kallsyms(struct hr_machine *machine, bool recorded)
{
	struct hr_build_id id = hr_kept_version(&machine->kept, HR_KERNEL_NAME, 0, 0).id;
	struct hr_kernel *kernel = &machine->kernel;
	int *files = kernel->kept_files;

	files[0] = recorded ? hr_kept_open_recorded(&machine->kept, HR_KEPT_KALLSYMS,
						    hr_kept_key_of_id(&id))
			    : hr_kept_open(&machine->kept, &id, HR_KEPT_KALLSYMS);
	if (files[0] < 0)
		return NULL;
	files[1] = hr_kept_open(&machine->kept, &id, HR_KEPT_MODULES);
	if (files[1] >= 0)
		kernel->module_list = strdup(hr_fd_path(files[1]).text);
	return strdup(hr_fd_path(files[0]).text);
}

static char *choose_kallsyms(struct hr_machine *machine)
{
	const struct hr_machine_options *options = &machine->options;
	struct hr_build_id id = recorded_id(machine);
	char *path;

	if (options->kallsyms)
		return strdup(options->kallsyms);
	if (options->kcore_dir &&
	    (path = if_readable(hr_format("%s/kallsyms", options->kcore_dir)))) {
		machine->kernel.same_boot = true;
		return path;
	}
	if (options->vmlinux)
		return NULL;
	if ((path = kept_kallsyms(machine, true)))
		return path;
	if (!*options->symfs && hr_kernel_is_running(machine))
		return strdup(HR_KALLSYMS_PATH);
	if ((path = kept_kallsyms(machine, false)))
		return path;

	HR_AUTO_FREE char *cached = hr_image_cache_path(machine, &id, "kallsyms");

	path = cached ? if_readable(hr_format("%s%s", options->symfs, cached)) : NULL;
	if (!path && *options->symfs)
		path = if_readable(hr_format("%s" HR_KALLSYMS_PATH, options->symfs));
	return path;
}

static struct hr_error *read_symbols(struct hr_machine *machine)
{
	struct hr_kernel *kernel = &machine->kernel;

	kernel->same_boot = machine->options.live;
	kernel->kallsyms = choose_kallsyms(machine);
	if (kernel->kallsyms) {
		HR_AUTO_CLOSE int copy = open_fresh_copy(machine);

		HR_TRY(read_kallsyms(kernel, copy < 0 ? kernel->kallsyms : hr_fd_path(copy).text));
		return is_in_place(machine) && !machine->options.live ? open_kcore(kernel) : NULL;
	}

	struct hr_elf *vmlinux = hr_kernel_vmlinux(machine);

	if (!vmlinux)
		return hr_error_new(
			"%s; give its symbols as --kallsyms or --vmlinux",
			*machine->options.symfs || machine->options.vmlinux
				? "the recorded kernel was not found"
				: "the recording is from another kernel than the running one");
	kernel->shift = kernel->vmlinux_shift;
	return hr_symtab_load_elf(&kernel->whole.image->symbols, vmlinux, machine->options.symfs);
}

static void load(struct hr_machine *machine)
{
	struct hr_kernel *kernel = &machine->kernel;
	struct hr_symtab *table = &kernel->whole.image->symbols;

	if (hr_machine_warn(machine, hr_error_prefix(read_symbols(machine), "no kernel symbols"))) {
		hr_symtab_deinit(table);
		hr_kallsyms_index_deinit(&kernel->list);
	}
	hr_symtab_finish(table);

	/* Per-CPU variables are listed by small offsets. */
	uint64_t lowest = kernel->lowest_address + kernel->shift, first = 0, last = 0;

	hr_kallsyms_index_reach(&kernel->list, lowest, &first, &last);
	HR_VEC_FOR_EACH(entry, &table->entries) {
		if (entry->symbol.start >= lowest) {
			first = first ?: entry->symbol.start;
			last = entry->symbol.end;
		}
	}
	kernel->first = first - kernel->shift;
	kernel->last = last - kernel->shift;
}

void hr_kernel_load(struct hr_machine *machine)
{
	const struct hr_machine_options *options = &machine->options;
	struct hr_kernel *kernel = &machine->kernel;

	/* Until a record has told of the kernel, nothing says which one it is. */
	if (kernel->loaded || !(kernel->end || options->live || options->kallsyms ||
				options->kcore_dir || options->vmlinux))
		return;
	pthread_mutex_lock(&kernel->loading);
	if (!kernel->loaded)
		load(machine);
	kernel->loaded = true;
	pthread_mutex_unlock(&kernel->loading);
}

static struct hr_elf *open_given_vmlinux(struct hr_machine *machine, const struct hr_build_id *id)
{
	HR_AUTO_ELF struct hr_elf *elf = NULL;

	if (hr_machine_warn(machine, hr_elf_open(machine->options.vmlinux, &elf)))
		return NULL;
	if (id->size ? hr_build_id_equal(id, &elf->build_id)
		     : !machine->arch_known || elf->machine == machine->arch)
		return HR_TAKE(elf);
	hr_warn(machine->options.log, "%s is not the recorded kernel: its %s differs", elf->path,
		id->size ? "build id" : "architecture");
	return NULL;
}

static struct hr_elf *search_vmlinux(struct hr_machine *machine, const struct hr_build_id *id)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	HR_AUTO_FREE char *cached = hr_image_cache_path(machine, id, "elf");
	const char *ignored;
	struct hr_elf *elf =
		hr_image_try_file(machine, *machine->options.symfs ? "/vmlinux" : "vmlinux", id,
				  &ignored)
			?: hr_image_try_file(machine, cached, id, &ignored);

	for (size_t i = 0; !elf && machine->release && i < HR_ARRAY_SIZE(places); i++) {
		HR_AUTO_FREE char *path =
			hr_format("%s%s%s", places[i][0], machine->release, places[i][1]);

		elf = hr_image_try_file(machine, path, id, &ignored);
	}
	return elf;
}

static struct hr_error *note_anchor(void *context, const struct hr_elf_symbol *symbol)
{
	struct hr_kernel *kernel = context;

	if (!strcmp(symbol->name, kernel->anchor))
		kernel->vmlinux_shift = symbol->address - kernel->anchor_address;
	return NULL;
}

static void find_vmlinux(struct hr_machine *machine)
{
	struct hr_kernel *kernel = &machine->kernel;
	struct hr_image *image = kernel->whole.image;
	struct hr_build_id id = recorded_id(machine);

	if (!id.size && !machine->has_symfs && !machine->options.vmlinux &&
	    (!hr_kernel_is_running(machine) || !hr_build_id_of_kernel(NULL, &id)))
		return;
	image->elf = machine->options.vmlinux ? open_given_vmlinux(machine, &id)
					      : search_vmlinux(machine, &id);
	if (image->elf && kernel->anchor_address)
		hr_machine_warn(machine, hr_elf_for_each_symbol(image->elf, SHT_SYMTAB, note_anchor,
								kernel));
}

struct hr_elf *hr_kernel_vmlinux(struct hr_machine *machine)
{
	HR_ONCE(machine, machine->kernel.sought_vmlinux, find_vmlinux(machine));
	return machine->kernel.whole.image->elf;
}
