#include "jit/jit.h"

#include <gelf.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/LLJITUtils.h>
#include <semaphore.h>

#include "base/host.h"
#include "base/vec.h"
#include "clangwrap/llvm_life.h"
#include "jit/libc.h"
#include "jit/object.h"
#include "jit/orc.h"

struct hr_jit {
	LLVMOrcLLJITRef orc;
	LLVMOrcJITDylibRef library; /* not the main one, where ORC has an atexit of its own */
	const struct hr_manifest *manifest;
	HR_VEC(struct hr_script_symbol) functions;
	uint64_t anchor_offset;
	uintptr_t code;
	struct hr_jit *older;
};

HR_DEFINE_CLEANUP(struct hr_jit, hr_jit_destroy)
HR_DEFINE_CLEANUP(Elf, elf_end)

static struct hr_error *from_llvm(LLVMErrorRef failure)
{
	char *message = failure ? LLVMGetErrorMessage(failure) : NULL;
	struct hr_error *error =
		message ? hr_error_new("cannot link the hooks: %s", message) : NULL;

	if (message)
		LLVMDisposeErrorMessage(message);
	return error;
}

static struct hr_error *define(struct hr_jit *jit, const char *name, void *address)
{
	LLVMOrcCSymbolMapPair pair = { LLVMOrcLLJITMangleAndIntern(jit->orc, name),
				       { (uintptr_t)address,
					 { LLVMJITSymbolGenericFlagsExported, 0 } } };

	return from_llvm(LLVMOrcJITDylibDefine(jit->library, LLVMOrcAbsoluteSymbols(&pair, 1)));
}

static struct hr_error *take_symbol(struct hr_jit *jit, const GElf_Sym *symbol, const char *name,
				    hr_jit_resolver *resolve, void *context)
{
	struct hr_script_symbol *function;

	if (symbol->st_shndx == SHN_UNDEF && *name && strcmp(name, "_GLOBAL_OFFSET_TABLE_")) {
		void *address = resolve(context, name);

		if (!address && GELF_ST_BIND(symbol->st_info) != STB_WEAK)
			return hr_error_new(
				"the hooks need '%s', which this system's libraries lack", name);
		return define(jit, name, address);
	}
	if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC)
		return NULL;
	if (!strcmp(name, HR_CODE_ANCHOR)) {
		jit->anchor_offset = symbol->st_value;
		return NULL;
	}
	function = HR_OR_NOMEM(HR_VEC_ADD(&jit->functions));
	*function = (struct hr_script_symbol){ HR_OR_NOMEM(strdup(name)), symbol->st_value,
					       symbol->st_size };
	return NULL;
}

static struct hr_error *take_symbols(struct hr_jit *jit, const struct hr_buf *object,
				     hr_jit_resolver *resolve, void *context)
{
	HR_CLEANUP(elf_end_ptr)
	Elf *elf = elf_version(EV_CURRENT) ? elf_memory(object->data, object->size) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			HR_TRY(take_symbol(jit, &symbol,
					   elf_strptr(elf, header.sh_link, symbol.st_name), resolve,
					   context));
	}
	return NULL;
}

struct answer {
	sem_t given;
	LLVMErrorRef failure;
	LLVMOrcExecutorAddress address;
};

static void on_answer(LLVMErrorRef failure, LLVMOrcCSymbolMapPairs found, size_t count,
		      void *context)
{
	struct answer *answer = context;

	answer->failure = failure;
	answer->address = count ? found->Sym.Address : 0;
	sem_post(&answer->given);
}

/* The first look-up links the object. */
static struct hr_error *look_up(const struct hr_jit *jit, const char *name,
				LLVMOrcExecutorAddress *address)
{
	LLVMOrcCJITDylibSearchOrderElement where = { jit->library,
						     LLVMOrcJITDylibLookupFlagsMatchAllSymbols };
	LLVMOrcCLookupSetElement what = { LLVMOrcLLJITMangleAndIntern(jit->orc, name),
					  LLVMOrcSymbolLookupFlagsRequiredSymbol };
	struct answer answer;

	sem_init(&answer.given, 0, 0);
	LLVMOrcExecutionSessionLookup(LLVMOrcLLJITGetExecutionSession(jit->orc),
				      LLVMOrcLookupKindStatic, &where, 1, &what, 1, on_answer,
				      &answer);
	while (sem_wait(&answer.given))
		continue;
	LLVMOrcReleaseSymbolStringPoolEntry(what.Name);
	*address = answer.address;
	return from_llvm(answer.failure);
}

struct hr_error *hr_jit_create(const struct hr_buf *object, bool is_debugged,
			       hr_jit_resolver *resolve, void *context, struct hr_jit **jit)
{
	HR_CLEANUP(hr_jit_destroy_ptr) struct hr_jit *made = HR_OR_NOMEM(calloc(1, sizeof(*made)));
	LLVMOrcExecutorAddress manifest, anchor;

	hr_llvm_start_linker();
	HR_TRY(from_llvm(hr_orc_create(HR_HOST_TRIPLE, &made->orc)));
	if (is_debugged)
		HR_TRY(from_llvm(LLVMOrcLLJITEnableDebugSupport(made->orc)));
	made->library = LLVMOrcExecutionSessionCreateBareJITDylib(
		LLVMOrcLLJITGetExecutionSession(made->orc), "script");
	HR_TRY(take_symbols(made, object, resolve, context));
	HR_TRY(from_llvm(LLVMOrcLLJITAddObjectFile(
		made->orc, made->library,
		LLVMCreateMemoryBufferWithMemoryRangeCopy(object->data, object->size, "hooks"))));
	HR_TRY(look_up(made, HR_MANIFEST_SYMBOL, &manifest));
	HR_TRY(look_up(made, HR_CODE_ANCHOR, &anchor));
	made->manifest = (const struct hr_manifest *)manifest;
	made->code = anchor - made->anchor_offset;
	HR_VEC_FOR_EACH(function, &made->functions)
		function->address += made->code;
	*jit = HR_TAKE(made);
	return NULL;
}

void hr_jit_destroy(struct hr_jit *jit)
{
	static struct hr_jit *volatile retired;

	hr_libc_run_exit_handlers();
	HR_VEC_FOR_EACH(function, &jit->functions)
		free((char *)function->name);
	HR_VEC_DEINIT(&jit->functions);
	/* Its memory stays: the script's threads may still run, and libc may hold its buffers. */
	jit->older = retired;
	retired = jit;
}

void hr_jit_describe(const struct hr_jit *jit, struct hr_script *script)
{
	script->manifest = jit->manifest;
	script->symbols = jit->functions.items;
	script->symbol_count = jit->functions.count;
}

uintptr_t hr_jit_code(const struct hr_jit *jit)
{
	return jit->code;
}
