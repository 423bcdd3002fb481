#include "trace/symbols/elf_symbols.h"

struct loader {
	struct hr_symtab *table;
	const struct hr_elf *elf;
	HR_VEC(struct hr_symtab_item) stubs;
};

static struct hr_error *add_symbol(void *context, const struct hr_elf_symbol *symbol)
{
	const struct loader *loader = context;

	if (symbol->type == STT_NOTYPE &&
	    (symbol->visibility == STV_HIDDEN || symbol->visibility == STV_INTERNAL ||
	     !(strstr(symbol->section, "text") || strstr(symbol->section, "data"))))
		return NULL;
	if (loader->elf->type == ET_REL && strcmp(symbol->section, ".text"))
		return NULL;
	return hr_symtab_add(loader->table, &(struct hr_symtab_item){ .name = symbol->name,
								      .start = symbol->address,
								      .size = symbol->size,
								      .limit = symbol->section_end,
								      .binding = symbol->binding });
}

static struct hr_error *name_stub(void *context, const struct hr_elf_stub *stub)
{
	struct loader *loader = context;
	const char *name = stub->name;

	if (!name) {
		struct hr_validity unused = HR_ALWAYS_VALID;
		const struct hr_symbol *resolver;

		hr_symtab_finish(loader->table);
		resolver = hr_symtab_find(loader->table, stub->resolver, 0, &unused);

		name = resolver ? resolver->name : NULL;
	}
	if (!name)
		return NULL;
	HR_VEC_PUSH(&loader->stubs, (struct hr_symtab_item){ .name = name,
							     .start = stub->address,
							     .size = stub->size,
							     .binding = HR_BINDING_STUB });
	return NULL;
}

static void loader_deinit(struct loader *loader)
{
	HR_VEC_DEINIT(&loader->stubs);
}

static size_t count_symbols(const struct hr_elf *elf, const char *section)
{
	GElf_Shdr header;

	return hr_elf_section(elf, section, &header)
		       ? HR_MIN(header.sh_size, (uint64_t)elf->size) / sizeof(GElf_Sym)
		       : 0;
}

struct hr_error *hr_symtab_load_elf(struct hr_symtab *table, struct hr_elf *elf, const char *root)
{
	HR_CLEANUP(loader_deinit) struct loader loader = { .table = table, .elf = elf };

	HR_VEC_EXPECT(&table->entries,
		      count_symbols(elf, ".symtab") + count_symbols(elf, ".dynsym"));
	HR_TRY(hr_elf_for_each_inner_name(elf, root, add_symbol, &loader));
	hr_symtab_end_group(table);
	HR_TRY(hr_elf_for_each_symbol(elf, SHT_DYNSYM, add_symbol, &loader));
	hr_symtab_end_group(table);
	/* As in perf, a file with no names gets none for its stubs. */
	if (table->entries.count)
		HR_TRY(hr_elf_for_each_stub(elf, name_stub, &loader));
	HR_VEC_FOR_EACH(stub, &loader.stubs)
		HR_TRY(hr_symtab_add(table, stub));
	return NULL;
}
