#include "probe/stacks/entries.h"

#include <dwarf.h>
#include <zlib.h>

#include "probe/registers.h"

struct section {
	struct hr_cursor bytes;
	uint64_t address;
	bool is_packed;
};

void hr_cfi_entries_deinit(struct hr_cfi_entries *entries)
{
	HR_TABLE_FOR_EACH(slot, &entries->commons)
		free(slot->value);
	hr_table_deinit(&entries->commons);
	HR_VEC_DEINIT(&entries->functions);
	free(entries->unpacked);
}

static struct hr_cursor part_of(const struct hr_elf *elf, uint64_t offset, uint64_t size)
{
	struct hr_cursor file = hr_cursor_of(elf->image, elf->size);

	hr_cursor_bytes(&file, offset);
	return hr_cursor_sub(&file, size);
}

static void read_at(const struct hr_elf *elf, uint64_t offset, void *to, size_t size)
{
	struct hr_cursor part = part_of(elf, offset, size);

	hr_cursor_read(&part, to, size);
}

static struct section find_section(const struct hr_elf *elf, const char *name)
{
	Elf64_Shdr header, names;
	Elf64_Ehdr file;

	read_at(elf, 0, &file, sizeof(file));
	read_at(elf, file.e_shoff + file.e_shstrndx * sizeof(names), &names, sizeof(names));
	for (size_t i = 1; i < file.e_shnum; i++) {
		read_at(elf, file.e_shoff + i * sizeof(header), &header, sizeof(header));

		struct hr_cursor text =
			part_of(elf, names.sh_offset + header.sh_name, strlen(name) + 1);

		if (!text.failed && !memcmp(text.at, name, strlen(name) + 1) &&
		    header.sh_type != SHT_NOBITS)
			return (struct section){ part_of(elf, header.sh_offset, header.sh_size),
						 header.sh_addr, header.sh_flags & SHF_COMPRESSED };
	}
	return (struct section){ 0 };
}

static uint64_t read_encoded(struct hr_cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0xf) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return hr_cursor_leb128(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return hr_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)hr_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return hr_cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)hr_cursor_u32(cursor);
	default:
		return hr_cursor_u64(cursor);
	}
}

static uint64_t read_address(struct hr_cursor *cursor, uint8_t encoding,
			     const struct section *section)
{
	uint64_t here = section->address + (cursor->at - section->bytes.start);

	return read_encoded(cursor, encoding) + ((encoding & 0x70) == DW_EH_PE_pcrel ? here : 0);
}

/* A file without section headers still tells the loader where .eh_frame is. */
static struct section find_by_segment(const struct hr_elf *elf)
{
	Elf64_Phdr header;
	Elf64_Ehdr file;

	read_at(elf, 0, &file, sizeof(file));
	for (size_t i = 0; i < file.e_phnum; i++) {
		read_at(elf, file.e_phoff + i * sizeof(header), &header, sizeof(header));
		if (header.p_type != PT_GNU_EH_FRAME)
			continue;

		struct section index = { .bytes = part_of(elf, header.p_offset, header.p_filesz),
					 .address = header.p_vaddr };
		struct hr_cursor cursor = index.bytes;
		uint8_t encoding = hr_cursor_u32(&cursor) >> 8;
		uint64_t address = read_address(&cursor, encoding, &index), offset;

		if (hr_elf_address_to_offset(elf, address, &offset))
			return (struct section){ .bytes = part_of(elf, offset, elf->size - offset),
						 .address = address };
	}
	return (struct section){ 0 };
}

static struct hr_error *unpack(struct hr_cfi_entries *entries, struct section *section)
{
	enum {
		MOST_PACKING = 1032 /* that deflate reaches */
	};
	struct hr_cursor packed = section->bytes;
	Elf64_Chdr header;

	hr_cursor_read(&packed, &header, sizeof(header));
	section->bytes = (struct hr_cursor){ 0 };

	uLongf size = header.ch_size;

	if (header.ch_type != ELFCOMPRESS_ZLIB || size / MOST_PACKING > hr_cursor_left(&packed))
		return NULL;
	entries->unpacked = HR_OR_NOMEM(malloc(size + 1));
	if (uncompress(entries->unpacked, &size, packed.at, hr_cursor_left(&packed)) == Z_OK)
		section->bytes = hr_cursor_of(entries->unpacked, size);
	return NULL;
}

static struct hr_error *add_common(struct hr_cfi_entries *entries, const void *start,
				   const Dwarf_CIE *entry)
{
	HR_AUTO_FREE struct hr_cfi_common *common = HR_OR_NOMEM(calloc(1, sizeof(*common)));
	struct hr_cursor data =
		hr_cursor_of(entry->augmentation_data, entry->augmentation_data_size);

	common->entry = *entry;
	for (const char *letter = entry->augmentation; *letter; letter++) {
		if (*letter == 'R')
			common->encoding = hr_cursor_u8(&data);
		else if (*letter == 'P')
			read_encoded(&data, hr_cursor_u8(&data));
		else if (*letter == 'L')
			hr_cursor_u8(&data);
		common->is_signal |= *letter == 'S';
	}
	HR_TRY(hr_table_put(&entries->commons, (uintptr_t)start, common));
	common = NULL;
	return NULL;
}

static struct hr_error *add_function(struct hr_cfi_entries *entries, const struct section *section,
				     const Dwarf_FDE *entry)
{
	struct hr_cfi_function function = {
		.common = hr_table_get(&entries->commons,
				       (uintptr_t)section->bytes.start + entry->CIE_pointer),
		.instructions = hr_cursor_of(entry->start, entry->end - entry->start),
	};

	if (!function.common)
		return NULL;

	uint64_t address = read_address(&function.instructions, function.common->encoding, section);
	uint64_t size = read_encoded(&function.instructions, function.common->encoding);
	const struct hr_elf_segment *segment = hr_elf_segment_at_address(entries->elf, address);

	if (*function.common->entry.augmentation == 'z')
		hr_cursor_bytes(&function.instructions,
				hr_cursor_leb128(&function.instructions, false));
	if (function.instructions.failed || !address || !segment || !segment->executable)
		return NULL;
	function.start = address - segment->address + segment->offset;
	function.end = function.start + size;
	if (function.start < function.end && function.end < UINT32_MAX)
		HR_VEC_PUSH(&entries->functions, function);
	return NULL;
}

static struct hr_error *add_section(struct hr_cfi_entries *entries, const struct section *section,
				    bool is_eh_frame)
{
	Elf_Data data = { .d_buf = (void *)section->bytes.start,
			  .d_size = hr_cursor_left(&section->bytes) };
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next; data.d_size && !dwarf_next_cfi(entries->elf->image, &data,
								    is_eh_frame, at, &next, &entry);
	     at = next) {
		HR_TRY(dwarf_cfi_cie_p(&entry)
			       ? add_common(entries, section->bytes.start + at, &entry.cie)
			       : add_function(entries, section, &entry.fde));
	}
	return NULL;
}

/* The code that linkers add has no tables, unless GNU ld made it for x86-64. */
static struct hr_error *add_bare_code(struct hr_cfi_entries *entries, const char *section)
{
	struct hr_cursor code = find_section(entries->elf, section).bytes;
	uint64_t size = hr_cursor_left(&code), start = size ? code.at - entries->elf->image : 0;
	struct hr_bare_code parts[HR_BARE_PARTS] = { 0 };

	if (size && start + size < UINT32_MAX)
		hr_convention.describe_bare_code(section, code, parts);
	HR_ARRAY_FOR_EACH(part, parts) {
		struct hookrec_rule rule = hr_rule_on_entry(part->frame);

		if (part->is_signal)
			rule.kind = HOOKREC_RULE_SIGNAL;
		if (part->end)
			HR_VEC_PUSH(&entries->functions,
				    (struct hr_cfi_function){ start + part->start,
							      start + part->end, .assumed = rule });
	}
	return NULL;
}

static int compare_functions(const void *left, const void *right)
{
	const struct hr_cfi_function *a = left, *b = right;

	return HR_COMPARE(a->start, b->start) ?: !a->common - !b->common;
}

static struct hr_error *find_functions(struct hr_cfi_entries *entries)
{
	static const char *const bare[] = { ".init",	".fini", ".plt", ".plt.sec",
					    ".plt.got", ".iplt", ".text" };
	const struct hr_elf *elf = entries->elf;
	struct section loaded = find_section(elf, ".eh_frame");
	struct section debug = find_section(elf, ".debug_frame");

	if (!loaded.bytes.start)
		loaded = find_by_segment(elf);
	if (debug.is_packed)
		HR_TRY(unpack(entries, &debug));
	entries->fp = hr_register_at(HOOKREC_FP * 8ul)->dwarf;
	entries->kept = hr_register_at(HOOKREC_KEPT * 8ul)->dwarf;
	entries->is_go = find_section(elf, ".go.buildinfo").bytes.start;
	HR_ARRAY_FOR_EACH(section, bare)
		HR_TRY(add_bare_code(entries, *section));
	HR_TRY(add_section(entries, &loaded, true));
	return add_section(entries, &debug, false);
}

struct hr_error *hr_cfi_entries_read(struct hr_cfi_entries *entries, const struct hr_elf *elf)
{
	entries->elf = elf;
	if (elf && elf->machine == hr_convention.elf_machine && elf->is_64)
		HR_TRY(find_functions(entries));
	HR_VEC_SORT(&entries->functions, compare_functions);
	return NULL;
}
