/* Makes BPF code behave on the host as it does in the kernel, where C leaves that open. */
#include "base/text.h"
#include "clangwrap/test_passes.h"

/* BPF divides by zero without a trap: the quotient is 0, and the remainder is the dividend. */
static void guard_division(LLVMBuilderRef builder, LLVMValueRef division, bool is_remainder)
{
	LLVMValueRef dividend = LLVMGetOperand(division, 0), divisor = LLVMGetOperand(division, 1);
	LLVMTypeRef type = LLVMTypeOf(division);
	LLVMValueRef is_zero, result;

	if (LLVMIsAConstantInt(divisor) && !LLVMIsNull(divisor))
		return;
	hr_ir_build_before(builder, division);
	is_zero = LLVMBuildIsNull(builder, divisor, "");
	divisor = LLVMBuildSelect(builder, is_zero, LLVMConstInt(type, 1, false), divisor, "");
	result = LLVMBuildBinOp(builder, LLVMGetInstructionOpcode(division), dividend, divisor, "");
	hr_ir_replace(division,
		      LLVMBuildSelect(builder, is_zero,
				      is_remainder ? dividend : LLVMConstNull(type), result, ""));
}

static void mask_shift(LLVMBuilderRef builder, LLVMValueRef shift)
{
	LLVMTypeRef type = LLVMTypeOf(shift);
	unsigned int bits = LLVMGetIntTypeWidth(type);

	if (bits != 32 && bits != 64)
		return;
	hr_ir_build_before(builder, shift);
	LLVMSetOperand(shift, 1,
		       LLVMBuildAnd(builder, LLVMGetOperand(shift, 1),
				    LLVMConstInt(type, bits - 1, false), ""));
}

static void define_arithmetic(LLVMBuilderRef builder, LLVMValueRef instruction)
{
	LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

	if (LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMIntegerTypeKind)
		return;
	if (opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem)
		guard_division(builder, instruction, opcode == LLVMURem || opcode == LLVMSRem);
	else if (opcode == LLVMShl || opcode == LLVMLShr || opcode == LLVMAShr)
		mask_shift(builder, instruction);
}

/* Programs often bound a number for the verifier with `asm("%0 &= 255" : "+r"(number))`. */
static bool translate_mask(LLVMBuilderRef builder, LLVMValueRef call, const char *text)
{
	const char *operand = hr_skip_prefix(text + strspn(text, " \t"), "$0 &= ");
	unsigned int count = LLVMGetNumArgOperands(call);
	LLVMTypeRef type = LLVMTypeOf(call);
	LLVMValueRef mask, value;
	char *end;

	if (!operand || !count || LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
		return false;
	/* The operand that is tied to the output comes last. */
	value = LLVMGetOperand(call, count - 1);
	if (count == 2 && hr_skip_prefix(operand, "$1")) {
		mask = LLVMGetOperand(call, 0);
		end = (char *)operand + 2;
	} else {
		mask = LLVMConstInt(type, strtoll(operand, &end, 0), true);
	}
	if (end == operand || end[strspn(end, " \t\n;")] || LLVMTypeOf(value) != type ||
	    LLVMGetTypeKind(LLVMTypeOf(mask)) != LLVMIntegerTypeKind)
		return false;
	hr_ir_build_before(builder, call);
	hr_ir_replace(call, LLVMBuildAnd(builder, value,
					 LLVMBuildIntCast2(builder, mask, type, true, ""), ""));
	return true;
}

/* What the host cannot run fails the tests that get there, and not the whole file. */
static struct hr_error *replace_assembly(struct hr_test_plan *plan, LLVMBuilderRef builder,
					 LLVMValueRef call)
{
	size_t length;
	const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
	LLVMTypeRef type = LLVMTypeOf(call),
		    nothing = LLVMVoidTypeInContext(LLVMGetTypeContext(type));
	LLVMValueRef trap;

	if (!text[strspn(text, " \t\n")] || hr_has_suffix(text, "call 12") ||
	    translate_mask(builder, call, text))
		return NULL;
	hr_ir_build_before(builder, call);
	trap = LLVMBuildCall2(builder, LLVMFunctionType(nothing, NULL, 0, false),
			      LLVMConstNull(LLVMTypeOf(LLVMGetCalledValue(call))), NULL, 0, "");
	hr_ir_replace(call, type == nothing ? NULL : LLVMConstNull(type));
	return hr_test_call_as_helper(plan, trap, HR_ASSEMBLY);
}

static struct hr_error *adapt(struct hr_test_plan *plan, LLVMBuilderRef builder,
			      LLVMValueRef instruction)
{
	const char *callee = hr_ir_callee_name(instruction);

	if (!LLVMIsACallInst(instruction))
		define_arithmetic(builder, instruction);
	else if (LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
		return replace_assembly(plan, builder, instruction);
	else if (hr_skip_prefix(callee, "llvm.bpf.load.") ||
		 (*callee && !strcmp(hr_ir_section(LLVMGetCalledValue(instruction)), ".ksyms")))
		return hr_test_call_as_helper(plan, instruction, callee);
	return NULL;
}

/* A kfunc that is only asked about is there, since any of them can be mocked. */
static void define_kfunc(LLVMBuilderRef builder, LLVMValueRef function)
{
	LLVMSetLinkage(function, LLVMInternalLinkage);
	LLVMSetSection(function, "");
	LLVMGlobalClearMetadata(function);
	LLVMPositionBuilderAtEnd(
		builder, LLVMAppendBasicBlockInContext(LLVMGetTypeContext(LLVMTypeOf(function)),
						       function, ""));
	LLVMSetCurrentDebugLocation2(builder, NULL);
	LLVMBuildUnreachable(builder);
}

struct hr_error *hr_test_prepare_native(LLVMModuleRef module, void *context)
{
	LLVMContextRef llvm = LLVMGetModuleContext(module);
	HR_CLEANUP(LLVMDisposeBuilder_ptr)
	LLVMBuilderRef builder = LLVMCreateBuilderInContext(llvm);
	HR_CLEANUP(hr_reach_deinit) struct hr_reach programs = { 0 };

	HR_TRY(hr_test_reach_programs(context, module, &programs));
	HR_FOR_EACH_FUNCTION(function, module) {
		if (!hr_reach_has(&programs, function))
			continue;
		HR_FOR_EACH_INSTRUCTION(instruction, function)
			HR_TRY(adapt(context, builder, instruction));
	}
	HR_FOR_EACH_FUNCTION(function, module)
		if (!strcmp(hr_ir_section(function), ".ksyms") && hr_reach_has(&programs, function))
			define_kfunc(builder, function);
	return NULL;
}
