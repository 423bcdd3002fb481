/*
 * libbpf refuses a whole object for one kfunc or kernel variable that is missing. Here that is the
 * failure only of the programs that use it.
 */
#include <errno.h>

#include "base/text.h"
#include "bpf/program.h"

static bool is_loaded(const struct hr_program *program)
{
	return !program->is_left_out && !program->section.optional;
}

static bool is_required(const Elf64_Sym *symbol)
{
	return symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
}

static bool uses(const struct hr_program *program, const Elf64_Sym *symbol)
{
	HR_VEC_FOR_EACH(function, &program->reach)
		for (size_t i = 0; i < (*function)->count; i++)
			if ((*function)->code->fixups[(*function)->first + i].symbol == symbol)
				return true;
	return false;
}

static struct hr_program *first_user(const struct hr_object *object, const Elf64_Sym *symbol)
{
	HR_VEC_FOR_EACH(program, &object->programs)
		if (is_loaded(program) && uses(program, symbol))
			return program;
	return NULL;
}

struct hr_error *hr_externs_release_unused(struct hr_object *object)
{
	const struct hr_bytecode *bytecode = &object->bytecode;

	for (const Elf64_Sym *symbol = bytecode->symbols;
	     symbol < bytecode->symbols + bytecode->symbol_count; symbol++) {
		Elf64_Sym *copy;

		if (!is_required(symbol) || first_user(object, symbol))
			continue;
		copy = HR_OR_NOMEM(hr_object_editable(object, symbol));
		copy->st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol->st_info));
	}
	return NULL;
}

struct hr_error *hr_externs_explain(const struct hr_object *object, const char *messages,
				    struct hr_program **user)
{
	static const struct {
		const char *before, *after; /* the name, in libbpf's warning */
		const char *cause;
	} failures[] = {
		{ "ksym) '", "': not found", "this kernel lacks" },
		{ "extern '", "' (strong): not resolved", "this kernel lacks" },
		{ "ksym) '", "': func_proto", "has another type in this kernel" },
		{ "ksym) '", "': incompatible types", "has another type in this kernel" },
	};
	const struct hr_bytecode *bytecode = &object->bytecode;

	for (const Elf64_Sym *symbol = bytecode->symbols;
	     symbol < bytecode->symbols + bytecode->symbol_count; symbol++) {
		const char *name = hr_bytecode_symbol_name(bytecode, symbol);

		if (!is_required(symbol))
			continue;
		HR_ARRAY_FOR_EACH(failure, failures) {
			HR_AUTO_FREE char *words = HR_OR_NOMEM(
				hr_format("%s%s%s", failure->before, name, failure->after));

			if (!strstr(messages, words) || !first_user(object, symbol))
				continue;
			*user = first_user(object, symbol);
			return hr_program_blame(
				object, *user,
				hr_error_code(
					ENOLINK,
					"it uses '%s', which %s; declare that __weak and test "
					"for it, or --skip the program",
					name, failure->cause));
		}
	}
	return NULL;
}
