/* Source lines and inlined functions, from DWARF or from a BPF program's line records. */
#include <dwarf.h>

#include "base/search.h"
#include "base/text.h"
#include "trace/symbols/state.h"

enum {
	MAX_INLINES = 64,
	MAX_NESTING = 256
};

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef HR_VEC(struct die_range) die_ranges;

struct answer {
	size_t count;
	struct hr_source_line lines[];
};

struct hr_line_index {
	die_ranges units;	   /* not every compiler writes .debug_aranges */
	struct hr_table functions; /* die_ranges, by a unit's offset */
	struct hr_table answers;   /* by address */
	struct hr_arena arena;	   /* of answers and their texts */
	bool demangles;
};

void hr_line_index_destroy(struct hr_line_index *index)
{
	if (!index)
		return;
	HR_TABLE_FOR_EACH(slot, &index->functions) {
		HR_VEC_DEINIT((die_ranges *)slot->value);
		free(slot->value);
	}
	hr_table_deinit(&index->functions);
	hr_table_deinit(&index->answers);
	hr_arena_deinit(&index->arena);
	HR_VEC_DEINIT(&index->units);
	free(index);
}

static struct hr_error *add_ranges(die_ranges *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* What the linker dropped is left at address zero. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			HR_VEC_PUSH(ranges, (struct die_range){ start, end, *die });
	return NULL;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;

	return HR_COMPARE(a->start, b->start)
		       ?: HR_COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static Dwarf_Die *die_at(const die_ranges *ranges, uint64_t address)
{
	size_t after = HR_COUNT_LEADING(i, ranges->count, ranges->items[i].start <= address);

	return after && address < ranges->items[after - 1].end ? &ranges->items[after - 1].die
							       : NULL;
}

static struct hr_error *index_units(struct hr_line_index *index, Dwarf *dwarf)
{
	Dwarf_Die unit;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
		HR_TRY(add_ranges(&index->units, &unit));
	HR_VEC_SORT(&index->units, compare_ranges);
	return NULL;
}

static struct hr_error *add_functions(die_ranges *ranges, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return NULL;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			HR_TRY(add_ranges(ranges, &die));
		HR_TRY(add_functions(ranges, &die, depth + 1));
	} while (!dwarf_siblingof(&die, &die));
	return NULL;
}

static struct hr_error *functions_of(struct hr_line_index *index, Dwarf_Die *unit, die_ranges **out)
{
	Dwarf_Die split = { 0 };
	uint8_t type;

	if ((*out = hr_table_get(&index->functions, dwarf_dieoffset(unit))))
		return NULL;

	HR_AUTO_FREE die_ranges *ranges = HR_OR_NOMEM(calloc(1, sizeof(*ranges)));

	HR_TRY(hr_table_put(&index->functions, dwarf_dieoffset(unit), ranges));
	*out = HR_TAKE(ranges);
	if (!dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
	    type == DW_UT_skeleton && split.addr)
		unit = &split;
	HR_TRY(add_functions(*out, unit, 0));
	HR_VEC_SORT(*out, compare_ranges);
	return NULL;
}

/* Fills `scopes` with a function and the calls inlined into it at an address, outermost first. */
static size_t find_scopes(const Dwarf_Die *function, uint64_t address, Dwarf_Die *scopes)
{
	Dwarf_Die die = scopes[0] = *function;
	size_t count = 1;

	while (count < MAX_INLINES && !dwarf_child(&die, &die)) {
		while (dwarf_haspc(&die, address) <= 0)
			if (dwarf_siblingof(&die, &die))
				return count;
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			scopes[count++] = die;
	}
	return count;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static const char *name_of(struct hr_line_index *index, Dwarf_Die *die)
{
	const char *linked = string_of(die, DW_AT_linkage_name);
	HR_AUTO_FREE char *plain = linked && index->demangles ? hr_demangle(linked) : NULL;

	return plain ? hr_arena_text(&index->arena, plain) : linked ?: string_of(die, DW_AT_name);
}

static const char *whole_path(struct hr_line_index *index, Dwarf_Die *unit, const char *file)
{
	const char *folder = string_of(unit, DW_AT_comp_dir);

	if (!file || *file == '/' || !folder || hr_skip_prefix(file, folder))
		return file;

	HR_AUTO_FREE char *path = hr_format("%s/%s", folder, file);

	return path ? hr_arena_text(&index->arena, path) : file;
}

static struct hr_source_line call_site(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct hr_source_line site = { .line = number_of(call, DW_AT_call_line),
				       .column = number_of(call, DW_AT_call_column) };
	Dwarf_Files *files;

	if (!dwarf_getsrcfiles(unit, &files, NULL))
		site.file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	return site;
}

static struct hr_error *resolve(struct hr_line_index *index, struct hr_elf *elf, uint64_t address,
				struct answer **out)
{
	Dwarf_Die *unit = die_at(&index->units, address), *function, scopes[MAX_INLINES];
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct hr_source_line here = { 0 };
	size_t depth = 0;

	if (row) {
		die_ranges *functions;

		HR_TRY(functions_of(index, unit, &functions));
		if ((function = die_at(functions, address)))
			depth = find_scopes(function, address, scopes);
		here.file = dwarf_linesrc(row, NULL, NULL);
		dwarf_lineno(row, (int *)&here.line);
		dwarf_linecol(row, (int *)&here.column);
	} else {
		here.file = hr_elf_go_source(elf, address, &here.line);
	}

	size_t count = row || here.file ? depth ?: 1 : 0;

	/* Most addresses without lines are in files without any, and are not worth remembering. */
	if (!count)
		return NULL;

	struct answer *answer =
		HR_OR_NOMEM(hr_arena_zeros(&index->arena, sizeof(*answer) + count * sizeof(here)));

	answer->count = count;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *scope = depth ? &scopes[depth - 1 - i] : NULL;

		here.function = scope ? name_of(index, scope) : NULL;
		here.file = row ? whole_path(index, unit, here.file) : here.file;
		here.inlined = i + 1 < count;
		answer->lines[i] = here;
		if (here.inlined)
			here = call_site(unit, scope);
	}
	*out = answer;
	return hr_table_put(&index->answers, address, answer);
}

static struct hr_error *answer_for(struct hr_machine *machine, struct hr_image *image,
				   uint64_t address, struct answer **answer)
{
	if (!image->lines) {
		Dwarf *dwarf = hr_elf_dwarf(image->elf, machine->options.symfs);

		image->lines = HR_OR_NOMEM(calloc(1, sizeof(*image->lines)));
		image->lines->demangles = image->symbols.demangle;
		if (dwarf)
			HR_TRY(index_units(image->lines, dwarf));
	}
	*answer = hr_table_get(&image->lines->answers, address);
	return *answer ? NULL : resolve(image->lines, image->elf, address, answer);
}

static bool link_address(struct hr_machine *machine, struct hr_image *image, uint64_t offset,
			 uint64_t *address)
{
	if (image->dso.kind == HR_DSO_KERNEL && hr_kernel_vmlinux(machine)) {
		*address = offset + machine->kernel.vmlinux_shift;
		return true;
	}
	return !image->dso.in_kernel && hr_image_load(machine, image) &&
	       hr_elf_offset_to_address(image->elf, offset, address);
}

size_t hr_machine_bpf_lines(struct hr_machine *machine, const struct hr_dso *dso,
			    const struct hr_bpf_line **lines)
{
	const struct hr_stored_code *stored = &hr_image_of(dso)->stored;

	if (stored->bytes) {
		*lines = stored->lines;
		return stored->line_count;
	}
	HR_LOCK(machine);
	return dso->kind == HR_DSO_BPF
		       ? hr_bpf_programs_lines(&machine->bpf, hr_image_of(dso), lines)
		       : 0;
}

static int compare_offset(const void *key, const void *item)
{
	const struct hr_bpf_line *line = item;
	uint64_t offset = *(const uint64_t *)key;

	return offset < line->start ? -1 : offset >= line->end;
}

size_t hr_machine_source(struct hr_machine *machine, const struct hr_place *place,
			 const struct hr_source_line **lines)
{
	struct answer *answer = NULL;
	const struct hr_bpf_line *bpf;
	uint64_t address;
	size_t count;

	if (!place->dso)
		return 0;
	HR_LOCK(machine);
	if ((count = hr_machine_bpf_lines(machine, place->dso, &bpf))) {
		bpf = bsearch(&place->dso_offset, bpf, count, sizeof(*bpf), compare_offset);
		*lines = bpf ? &bpf->source : NULL;
		return bpf != NULL;
	}
	if (link_address(machine, hr_image_of(place->dso), place->dso_offset, &address))
		hr_machine_warn(machine,
				answer_for(machine, hr_image_of(place->dso), address, &answer));
	*lines = answer ? answer->lines : NULL;
	return answer ? answer->count : 0;
}
