/* Finds out which function each stub of the procedure linkage table leads to. */
#include "base/elf.h"
#include "base/table.h"
#include "base/vec.h"

struct relocation {
	uint64_t slot;
	const char *name;
	uint64_t resolver;
};

struct loader {
	const struct hr_elf *elf;
	HR_VEC(struct relocation) all; /* those from .rela.plt, in order, and then from .rela.dyn */
	size_t stub_count;
	struct hr_table by_slot;
	hr_elf_stub_visitor *visit;
	void *context;
};

static bool read_relocation(Elf_Data *data, bool has_addend, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (has_addend)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static struct hr_error *read_relocations(struct loader *loader, const char *with_addend,
					 const char *without, bool are_stubs)
{
	Elf *handle = loader->elf->handle;
	GElf_Shdr header, symbols_header;
	Elf_Scn *section = hr_elf_section(loader->elf, with_addend, &header)
				   ?: hr_elf_section(loader->elf, without, &header);
	Elf_Scn *symbols = section ? elf_getscn(handle, header.sh_link) : NULL;
	GElf_Rela raw;

	if (!symbols || !gelf_getshdr(symbols, &symbols_header))
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL), *symbol_data = elf_getdata(symbols, NULL);

	for (int i = 0; read_relocation(data, header.sh_type == SHT_RELA, i, &raw); i++) {
		struct relocation relocation = { .slot = raw.r_offset, .resolver = raw.r_addend };
		GElf_Sym symbol;

		if (GELF_R_SYM(raw.r_info) &&
		    gelf_getsym(symbol_data, GELF_R_SYM(raw.r_info), &symbol))
			relocation.name =
				elf_strptr(handle, symbols_header.sh_link, symbol.st_name);
		if (are_stubs || relocation.name)
			HR_VEC_PUSH(&loader->all, relocation);
		loader->stub_count += are_stubs;
	}
	return NULL;
}

static struct hr_error *name_stub(struct loader *loader, const struct relocation *relocation,
				  uint64_t address, uint64_t size)
{
	if (!relocation)
		return NULL;
	return loader->visit(
		loader->context,
		&(struct hr_elf_stub){ address, size, relocation->name, relocation->resolver });
}

/* Stubs and relocations need not be in the same order, so this reads what a stub jumps through. */
static const struct relocation *x86_stub_target(const struct loader *loader, struct hr_cursor code,
						uint64_t address)
{
	uint8_t opcode = hr_cursor_u8(&code);

	if (opcode == 0xf3) { /* endbr */
		hr_cursor_bytes(&code, 3);
		opcode = hr_cursor_u8(&code);
	}
	if (opcode == 0x41) { /* mold's stubs first put their number in r11 */
		hr_cursor_bytes(&code, 5);
		opcode = hr_cursor_u8(&code);
	}
	if (opcode == 0xf2) /* bnd */
		opcode = hr_cursor_u8(&code);
	if (opcode == 0xff && loader->elf->is_64 && hr_cursor_u8(&code) == 0x25) {
		int32_t distance = hr_cursor_u32(&code);

		return hr_table_get(&loader->by_slot, address + hr_cursor_offset(&code) + distance);
	}
	if (opcode == 0xff && !loader->elf->is_64) { /* skip the jump, to the push after it */
		hr_cursor_bytes(&code, 5);
		opcode = hr_cursor_u8(&code);
	}

	uint32_t index = hr_cursor_u32(&code) / (loader->elf->is_64 ? 1 : sizeof(Elf32_Rel));

	return opcode == 0x68 && !code.failed && index < loader->stub_count
		       ? &loader->all.items[index]
		       : NULL;
}

static struct hr_error *name_x86_stubs(struct loader *loader, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(hr_elf_section(loader->elf, name, &header), NULL);

	if (!data || !data->d_buf)
		return NULL;

	struct hr_cursor code = hr_cursor_of(data->d_buf, data->d_size);
	size_t size = header.sh_entsize == 8 ? 8 : 16;

	for (uint64_t address = header.sh_addr; hr_cursor_left(&code) >= size; address += size)
		HR_TRY(name_stub(loader,
				 x86_stub_target(loader, hr_cursor_sub(&code, size), address),
				 address, size));
	return NULL;
}

static struct hr_error *name_ordered_stubs(struct loader *loader, size_t first, size_t size)
{
	GElf_Shdr header;

	if (!hr_elf_section(loader->elf, ".plt", &header) || header.sh_size < first)
		return NULL;
	/* Branch target identification and pointer authentication lengthen arm64's stubs. */
	if (loader->elf->machine == EM_AARCH64 && header.sh_size == first + 24 * loader->stub_count)
		size = 24;
	for (size_t i = 0; i < loader->stub_count && first + (i + 1) * size <= header.sh_size; i++)
		HR_TRY(name_stub(loader, &loader->all.items[i], header.sh_addr + first + i * size,
				 size));
	return NULL;
}

static struct hr_error *add_stubs(struct loader *loader)
{
	static const char *const x86_sections[] = { ".plt", ".plt.sec", ".plt.got" };
	uint16_t machine = loader->elf->machine;

	HR_TRY(read_relocations(loader, ".rela.plt", ".rel.plt", true));
	if (machine == EM_X86_64 || machine == EM_386) {
		HR_TRY(read_relocations(loader, ".rela.dyn", ".rel.dyn", false));
		HR_VEC_FOR_EACH(relocation, &loader->all)
			HR_TRY(hr_table_put(&loader->by_slot, relocation->slot, relocation));
		HR_ARRAY_FOR_EACH(section, x86_sections)
			HR_TRY(name_x86_stubs(loader, *section));
	} else if (machine == EM_ARM) {
		HR_TRY(name_ordered_stubs(loader, 20, 12));
	} else if (machine == EM_AARCH64 || machine == EM_RISCV) {
		HR_TRY(name_ordered_stubs(loader, 32, 16));
	}
	return NULL;
}

struct hr_error *hr_elf_for_each_stub(const struct hr_elf *elf, hr_elf_stub_visitor *visit,
				      void *context)
{
	struct loader loader = { .elf = elf, .visit = visit, .context = context };
	/* As in perf, a static program's stubs count as _init. */
	struct hr_error *error = hr_elf_section(elf, ".dynsym", NULL) ? add_stubs(&loader) : NULL;

	HR_VEC_DEINIT(&loader.all);
	hr_table_deinit(&loader.by_slot);
	return error;
}
