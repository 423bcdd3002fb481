/* The kernel's maps, and look-ups in them. kernel_files.c finds what they read. */
#include "trace/symbols/kernel.h"

#include "base/kallsyms.h"
#include "base/text.h"
#include "trace/symbols/state.h"

struct hr_error *hr_kernel_init(struct hr_machine *machine)
{
	struct hr_kernel *kernel = &machine->kernel;

	pthread_mutex_init(&kernel->loading, NULL);
	kernel->lowest_address = 1ull << 63;
	kernel->kept_files[0] = kernel->kept_files[1] = -1;
	return hr_image_create(machine, HR_DSO_KERNEL, HR_KERNEL_NAME, NULL, &kernel->whole.image);
}

void hr_kernel_deinit(struct hr_kernel *kernel)
{
	if (kernel->kcore_segments.count)
		close(kernel->kcore);
	hr_space_deinit(&kernel->modules);
	hr_space_deinit(&kernel->ksymbols);
	HR_VEC_DEINIT(&kernel->module_addresses);
	hr_kallsyms_index_deinit(&kernel->list);
	HR_VEC_DEINIT(&kernel->kcore_segments);
	free(kernel->kallsyms);
	free(kernel->module_list);
	HR_ARRAY_FOR_EACH(fd, kernel->kept_files)
		if (kernel->whole.image)
			hr_close_ptr(fd);
}

bool hr_kernel_module_name(const char *path, char name[HR_MODULE_NAME_SIZE])
{
	const char *base = basename(path), *suffix = strstr(base, ".ko");

	if (base[0] == '[' && !hr_skip_prefix(base, "[kernel."))
		snprintf(name, HR_MODULE_NAME_SIZE, "%s", base);
	else if (suffix && (!suffix[3] || suffix[3] == '.'))
		snprintf(name, HR_MODULE_NAME_SIZE, "[%.*s]", (int)(suffix - base), base);
	else
		return false;
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return true;
}

static struct hr_error *map_module(struct hr_machine *machine, const struct hr_mmap_record *mmap,
				   const char *name, struct hr_mapping *mapping)
{
	const struct hr_listed_file *listed = hr_machine_listed_file(machine, name);

	/* perf shows a module by its path only if the build id table has it. */
	HR_TRY(hr_image_create(machine, HR_DSO_MODULE, listed ? listed->path : name, name,
			       &mapping->image));
	mapping->image->path = HR_OR_NOMEM(strdup(mmap->path));
	mapping->image->build_id = hr_build_id_of(mmap->build_id, mmap->build_id_size);
	mapping->image->address = mapping->start;
	mapping->offset = 0;
	HR_VEC_PUSH(&machine->kernel.module_addresses, mapping->start);
	return hr_space_map(&machine->kernel.modules, mapping);
}

struct hr_error *hr_kernel_map(struct hr_machine *machine, const struct hr_mmap_record *mmap,
			       struct hr_mapping *mapping)
{
	const char *anchor = hr_skip_prefix(mmap->path, HR_KERNEL_NAME);
	struct hr_kernel *kernel = &machine->kernel;
	bool is_32_bit = machine->arch == EM_386 || machine->arch == EM_ARM;
	char name[HR_MODULE_NAME_SIZE];

	machine->renamings++;
	if (is_32_bit && mapping->start)
		kernel->lowest_address = HR_MIN(kernel->lowest_address, mapping->start);
	if (!anchor)
		return hr_kernel_module_name(mmap->path, name)
			       ? map_module(machine, mmap, name, mapping)
			       : NULL;
	kernel->start = mapping->start;
	kernel->end = mapping->end ?: UINT64_MAX;
	kernel->anchor_address = *anchor ? mmap->offset : 0;
	snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", anchor);
	kernel->whole.image->build_id = hr_build_id_of(mmap->build_id, mmap->build_id_size);
	return NULL;
}

static const struct hr_elf_segment *kcore_segment_at(struct hr_kernel *kernel, uint64_t address,
						     struct hr_validity *valid)
{
	HR_VEC_FOR_EACH(segment, &kernel->kcore_segments)
		if (hr_validity_split(valid, address, segment->address,
				      segment->address + segment->file_size))
			return segment;
	return NULL;
}

const struct hr_mapping *hr_kernel_locate(struct hr_machine *machine, uint64_t time,
					  uint64_t address, struct hr_validity *valid)
{
	struct hr_kernel *kernel = &machine->kernel;
	const struct hr_mapping *mapping = hr_space_find(&kernel->ksymbols, time, address, valid);

	/* Also one that was unregistered: no table may name what is left of it. */
	if (mapping)
		return mapping;
	/* Nor what is yet to be loaded there. */
	if (valid->until != UINT64_MAX)
		return NULL;

	struct hr_validity narrowed = *valid;

	/* This much is known without the symbols, which another thread may be reading. */
	mapping = hr_space_find(&kernel->modules, time, address, &narrowed);
	if (!mapping && hr_validity_split(&narrowed, address, kernel->start, kernel->end)) {
		*valid = narrowed;
		return &kernel->whole;
	}
	hr_kernel_load(machine);
	/* With kcore, perf counts the modules as part of the kernel. */
	if (kcore_segment_at(kernel, address, valid) || machine->options.live)
		return &kernel->whole;
	hr_validity_clip(valid, narrowed.start, narrowed.end);
	valid->from = narrowed.from;
	valid->until = narrowed.until;
	if (mapping)
		return mapping;
	if (hr_validity_split(valid, address, kernel->first, kernel->last))
		return &kernel->whole;
	return NULL;
}

static bool is_loaded_build(const struct hr_machine *machine, const struct hr_image *image,
			    const char *name)
{
	struct hr_build_id recorded = hr_image_build_id(machine, image), loaded;

	return strcmp(machine->kernel.kallsyms, HR_KALLSYMS_PATH) || !recorded.size ||
	       !hr_build_id_of_kernel(name, &loaded) || hr_build_id_equal(&recorded, &loaded);
}

/* A module lies elsewhere after each load, so its symbols are taken relative to its start. */
static void match_module(struct hr_machine *machine, struct hr_image *image)
{
	struct hr_kernel *kernel = &machine->kernel;
	const char *name = image->dso.short_name + 1;

	HR_VEC_FOR_EACH(module, &kernel->list.modules) {
		const char *rest = hr_skip_prefix(name, module->name);

		if (!rest || strcmp(rest, "]"))
			continue;
		if (!is_loaded_build(machine, image, module->name)) {
			hr_warn(machine->options.log,
				"the loaded module %s is not the recorded one: its build id "
				"differs",
				module->name);
			return;
		}
		image->module = module - kernel->list.modules.items + 1;
		image->module_shift = module->address ? module->address - image->address : 0;
	}
}

bool hr_kernel_name(struct hr_machine *machine, struct hr_image *image, uint64_t address,
		    struct hr_place *place)
{
	struct hr_kernel *kernel = &machine->kernel;
	bool is_module = image->dso.kind == HR_DSO_MODULE;

	hr_kernel_load(machine);
	/* The running kernel's kcore may hold modules that were loaded after the recording. */
	if (!is_module && !kernel->same_boot && kernel->kcore_segments.count) {
		const struct hr_mapping *module =
			hr_space_find(&kernel->modules, HR_TIME_LATEST, address, &place->valid);

		is_module = module;
		image = module ? module->image : image;
	}
	if (is_module) {
		HR_ONCE(machine, image->matched, match_module(machine, image));
		if (!image->module)
			return place->dso != &image->dso;
	}

	uint64_t value = address + (is_module ? image->module_shift : kernel->shift);
	int module = !is_module && kernel->same_boot ? HR_ANY_MODULE : image->module;

	place->symbol = kernel->kallsyms ? hr_kallsyms_index_find(&kernel->list, module, value,
								  address, &place->valid)
					 : hr_symtab_find(&kernel->whole.image->symbols, value,
							  address, &place->valid);
	if (place->symbol)
		place->symbol_offset = value - place->symbol->start;
	return true;
}

size_t hr_kernel_read(struct hr_machine *machine, uint64_t address, void *bytes, size_t size)
{
	struct hr_kernel *kernel = &machine->kernel;
	struct hr_validity unused = HR_ALWAYS_VALID;

	hr_kernel_load(machine);

	const struct hr_elf_segment *segment = kcore_segment_at(kernel, address, &unused);
	const struct hr_elf *vmlinux = segment ? NULL : hr_kernel_vmlinux(machine);

	if (vmlinux) {
		address += kernel->vmlinux_shift;
		segment = hr_elf_segment_at_address(vmlinux, address);
	}
	if (!segment)
		return 0;

	uint64_t skipped = address - segment->address;

	size = HR_MIN(size, segment->file_size - skipped);
	if (!vmlinux)
		return HR_MAX(pread(kernel->kcore, bytes, size, segment->offset + skipped), 0);
	memcpy(bytes, vmlinux->image + segment->offset + skipped, size);
	return size;
}

bool hr_machine_kernel_symbol(struct hr_machine *machine, const char *name, uint64_t *address)
{
	struct hr_kernel *kernel = &machine->kernel;

	hr_kernel_load(machine);

	uint64_t found = hr_kallsyms_index_address(&kernel->list, name);

	HR_VEC_FOR_EACH(entry, &kernel->whole.image->symbols.entries)
		if (!found && !strcmp(entry->symbol.name, name))
			found = entry->symbol.start;
	if (found)
		*address = found - kernel->shift;
	return found;
}
