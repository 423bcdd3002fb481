/*
 * BPF's va_list is one pointer; x86-64's is a struct that is passed by its address. So each va_list
 * is made to point at a real one, and handing it to vprintf() is then right as it stands.
 */
#include "base/text.h"
#include "clangwrap/unit.h"

enum {
	HOST_VA_LIST_WORDS = 3
};

/* Points the va_list that `call` starts or copies into at storage of the host's kind. */
static void give_storage(const struct hr_unit *unit, LLVMBuilderRef builder, LLVMValueRef call)
{
	LLVMTypeRef type =
		LLVMArrayType2(LLVMInt64TypeInContext(unit->context), HOST_VA_LIST_WORDS);
	LLVMValueRef storage = hr_ir_stack_slot(call, type, 16);

	LLVMBuildStore(builder, storage, LLVMGetOperand(call, 0));
	LLVMSetOperand(call, 0, storage);
}

static void follow(LLVMBuilderRef builder, LLVMValueRef instruction, unsigned int operand)
{
	LLVMValueRef list = LLVMGetOperand(instruction, operand);

	LLVMSetOperand(instruction, operand, LLVMBuildLoad2(builder, LLVMTypeOf(list), list, ""));
}

static struct hr_error *check_argument(const struct hr_unit *unit, LLVMValueRef va_arg)
{
	struct hr_location at = hr_ir_location(va_arg);

	HR_VEC_FOR_EACH(fact, &unit->facts)
		if (fact->kind == HR_FACT_AGGREGATE_VA_ARG && fact->line == at.line &&
		    fact->column == at.column)
			return hr_error_at(at, "va_arg cannot take a struct, a long double or a "
					       "128-bit number in a hook; pass a pointer to it");
	return NULL;
}

struct hr_error *hr_lower_varargs(struct hr_unit *unit)
{
	HR_CLEANUP(LLVMDisposeBuilder_ptr)
	LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);

	HR_FOR_EACH_FUNCTION(function, unit->native) {
		HR_FOR_EACH_INSTRUCTION(instruction, function) {
			const char *name =
				hr_skip_prefix(hr_ir_callee_name(instruction), "llvm.va_");

			if (!name && !LLVMIsAVAArgInst(instruction))
				continue;
			hr_ir_build_before(builder, instruction);
			if (!name)
				HR_TRY(check_argument(unit, instruction));
			if (name && hr_skip_prefix(name, "copy"))
				follow(builder, instruction, 1);
			if (!name || hr_skip_prefix(name, "end"))
				follow(builder, instruction, 0);
			else
				give_storage(unit, builder, instruction);
		}
	}
	return NULL;
}
