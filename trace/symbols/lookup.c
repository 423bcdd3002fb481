/* The machine's answers: names and code by process, time and address. */
#include "trace/symbols/generated.h"
#include "trace/symbols/state.h"

bool hr_machine_task(const struct hr_machine *machine, int32_t tid, uint64_t time,
		     struct hr_task *task)
{
	return hr_tasks_find_thread(&machine->tasks, tid, HR_MIN(time, HR_TIME_LATEST), task);
}

uint16_t hr_machine_arch(const struct hr_machine *machine)
{
	return machine->arch;
}

bool hr_machine_is_kernel(const struct hr_machine *machine, uint64_t address)
{
	return address >= machine->kernel.lowest_address;
}

struct hr_image *hr_machine_locate(struct hr_machine *machine, int32_t pid, uint64_t time,
				   uint64_t address, uint64_t *offset, struct hr_validity *valid)
{
	const struct hr_mapping *mapping = NULL;

	time = HR_MIN(time, HR_TIME_LATEST);
	*offset = address;
	if (pid == HR_KERNEL_PID) {
		mapping = hr_kernel_locate(machine, time, address, valid);
	} else {
		const struct hr_process *process =
			hr_tasks_find_process(&machine->tasks, pid, time, valid);

		if (process && process->functions.ranges.count)
			mapping = hr_space_find(&process->functions, time, address, valid);
		if (process && (!mapping || !mapping->image))
			mapping = hr_space_find(&process->maps, time, address, valid);
	}
	if (!mapping || !mapping->image)
		return NULL;
	*offset = address - mapping->start + mapping->offset;
	return mapping->image;
}

/* The segment that holds an offset, with `valid` kept inside it; or NULL. */
static const struct hr_elf_segment *segment_at(const struct hr_elf *elf, uint64_t offset,
					       uint64_t address, struct hr_validity *valid)
{
	const struct hr_elf_segment *segment = hr_elf_segment_at_offset(elf, offset);
	uint64_t before = segment ? offset - segment->offset : 0;
	uint64_t after = segment ? segment->file_size - before : 1;

	hr_validity_clip(valid, address - HR_MIN(before, address),
			 address + HR_MIN(after, ~address));
	/* Zeroed data starts in the last page that is mapped from the file. */
	for (size_t i = 0; !segment && i < elf->segment_count; i++)
		if (offset - elf->segments[i].offset < elf->segments[i].memory_size)
			segment = &elf->segments[i];
	return segment;
}

static void name_in_file(struct hr_machine *machine, struct hr_image *image, uint64_t address,
			 struct hr_place *place)
{
	struct hr_symtab *table = hr_image_symbols(machine, image);
	uint64_t value = place->dso_offset;

	if (!table->entries.count)
		return;
	if (image->elf && image->elf->type != ET_REL) {
		const struct hr_elf_segment *segment =
			segment_at(image->elf, value, address, &place->valid);

		if (!segment)
			return;
		value += segment->address - segment->offset;
	}
	place->symbol = hr_symtab_find(table, value, address, &place->valid);
	if (place->symbol)
		place->symbol_offset = value - place->symbol->start;
}

static void name_in_image(struct hr_machine *machine, struct hr_image *image, int32_t pid,
			  uint64_t time, uint64_t address, struct hr_place *place)
{
	place->dso = &image->dso;
	if (image->function.name) {
		place->symbol = &image->function;
		place->symbol_offset = place->dso_offset;
	} else if (image->generated) {
		hr_generated_name(machine, image->generated, pid, time, address, place);
	} else if (image->stand_in && !hr_image_load(machine, image)) {
		hr_generated_name(machine, image->stand_in->generated, pid, time, address, place);
	} else if (!image->dso.in_kernel || !hr_kernel_name(machine, image, address, place)) {
		name_in_file(machine, image, address, place);
	}
}

void hr_machine_find(struct hr_machine *machine, int32_t pid, uint64_t time, uint64_t address,
		     struct hr_place *place)
{
	*place = (struct hr_place){ .valid = HR_ALWAYS_VALID };

	struct hr_image *image =
		hr_machine_locate(machine, pid, time, address, &place->dso_offset, &place->valid);

	if (image)
		name_in_image(machine, image, pid, time, address, place);
}

void hr_machine_name(struct hr_machine *machine, const struct hr_spot *spot, uint64_t time,
		     struct hr_place *place)
{
	if (!spot->is_lasting) {
		hr_machine_find(machine, spot->space, time, spot->address, place);
		return;
	}
	*place = (struct hr_place){ .dso_offset = spot->offset, .valid = HR_ALWAYS_VALID };
	if (spot->dso)
		name_in_image(machine, hr_image_of(spot->dso), spot->space, time, spot->address,
			      place);
	place->valid = HR_ALWAYS_VALID;
}

static size_t read_file(struct hr_machine *machine, struct hr_image *image, uint64_t address,
			void *bytes, size_t size, struct hr_code *code)
{
	const struct hr_elf *elf = hr_image_load(machine, image);

	code->problem = image->problem;
	if (!elf)
		return 0;
	code->is_32_bit = !elf->is_64;
	if (code->dso_offset >= elf->size) {
		code->problem = "the address is past the end of the file";
		hr_validity_clip(&code->valid, address, UINT64_MAX);
		return 0;
	}

	uint64_t left = elf->size - code->dso_offset;

	hr_validity_clip(&code->valid, 0, address + HR_MIN(left, ~address));
	size = HR_MIN(size, left);
	memcpy(bytes, elf->image + code->dso_offset, size);
	return size;
}

static size_t read_kernel(struct hr_machine *machine, struct hr_image *image, uint64_t time,
			  uint64_t address, uint8_t *bytes, size_t size, struct hr_code *code)
{
	size_t known = 0;

	if (image->stored.bytes) {
		memcpy(bytes, (const char *)image->stored.bytes + code->dso_offset, size);
		return size;
	}
	if (image->dso.kind == HR_DSO_BPF) {
		HR_LOCK(machine);
		known = hr_bpf_programs_read(&machine->bpf, image, code->dso_offset, bytes, size);
	}
	/* kcore is a picture of the start, so it cannot hold a program that was loaded later. */
	if (!known && (image->dso.kind != HR_DSO_BPF || !code->valid.from))
		known = hr_kernel_read(machine, address, bytes, size);
	known = hr_patches_apply(&machine->patches, HR_MIN(time, HR_TIME_LATEST), address, bytes,
				 size, known, &code->valid);
	hr_validity_clip(&code->valid, address, address + HR_MAX(known, (size_t)1));
	if (!known && image->dso.kind == HR_DSO_BPF)
		code->problem = "the recording does not hold this program's code";
	else if (!known)
		code->problem = "there is no copy of the kernel's code; record with --kcore";
	code->is_32_bit = machine->arch == EM_386 || machine->arch == EM_ARM;
	return known;
}

size_t hr_machine_read_code(struct hr_machine *machine, int32_t pid, uint64_t time,
			    uint64_t address, void *bytes, size_t size, struct hr_code *code)
{
	*code = (struct hr_code){ .valid = HR_ALWAYS_VALID };

	struct hr_image *image =
		hr_machine_locate(machine, pid, time, address, &code->dso_offset, &code->valid);

	if (!image) {
		code->problem = "nothing is mapped there";
		return 0;
	}
	code->dso = &image->dso;
	size = HR_MIN(size, code->valid.end - address);
	return image->dso.in_kernel ? read_kernel(machine, image, time, address, bytes, size, code)
				    : read_file(machine, image, address, bytes, size, code);
}
