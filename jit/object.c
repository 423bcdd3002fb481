#include "jit/object.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "base/host.h"
#include "clangwrap/ir.h"
#include "clangwrap/ir_extras.h"
#include "clangwrap/llvm_life.h"

#define INITIALIZE_(target, part) LLVMInitialize##target##part()
#define INITIALIZE(target, part) INITIALIZE_(target, part)

enum {
	MOST_UNWOUND_FUNCTIONS = 1000
};

static const char *const passes[] = {
	[HR_NATIVE_QUICK] = "always-inline,function(sroa,lower-constant-intrinsics,early-cse,"
			    "simplifycfg),globaldce",
	[HR_NATIVE_HOT] = "default<O2>",
	[HR_NATIVE_DEBUGGED] = "always-inline,function(lower-constant-intrinsics),globaldce",
};

HR_DEFINE_CLEANUP(struct LLVMOpaqueTargetMachine, LLVMDisposeTargetMachine)

static void register_host(void)
{
	hr_llvm_start();
	INITIALIZE(HR_HOST_LLVM_TARGET, TargetInfo);
	INITIALIZE(HR_HOST_LLVM_TARGET, Target);
	INITIALIZE(HR_HOST_LLVM_TARGET, TargetMC);
	INITIALIZE(HR_HOST_LLVM_TARGET, AsmPrinter);
	INITIALIZE(HR_HOST_LLVM_TARGET, AsmParser);
}

static LLVMTargetMachineRef create_machine(bool is_hot)
{
	LLVMTargetRef target = NULL;

	register_host();
	LLVMGetTargetFromTriple(HR_HOST_TRIPLE, &target, NULL);
	return LLVMCreateTargetMachine(target, HR_HOST_TRIPLE, HR_HOST_CPU, "",
				       is_hot ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone,
				       LLVMRelocPIC, LLVMCodeModelSmall);
}

static void set_attribute(LLVMValueRef function, const char *name, const char *value)
{
	LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));

	LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, name, strlen(name));
	if (value)
		LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
					LLVMCreateStringAttribute(context, name, strlen(name),
								  value, strlen(value)));
}

/* BPF's callers widen a narrow argument. On arm64 the callee must, as libc may be its caller. */
static void distrust_callers(LLVMValueRef function)
{
	static const char *const names[] = { "signext", "zeroext" };

	for (unsigned int i = 1; i <= LLVMCountParams(function); i++)
		HR_ARRAY_FOR_EACH(name, names)
			LLVMRemoveEnumAttributeAtIndex(
				function, i, LLVMGetEnumAttributeKindForName(*name, strlen(*name)));
}

static void retarget(LLVMModuleRef module, LLVMTargetMachineRef machine)
{
	LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);

	LLVMSetTarget(module, HR_HOST_TRIPLE);
	LLVMSetModuleDataLayout(module, layout);
	LLVMDisposeTargetData(layout);
	for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
	     function = LLVMGetNextFunction(function)) {
		set_attribute(function, "target-cpu", NULL);
		set_attribute(function, "target-features", NULL);
		if (LLVMIsDeclaration(function))
			continue;
		/* A large frame must hit the stack's guard page, not jump over it. */
		set_attribute(function, "probe-stack", "inline-asm");
		distrust_callers(function);
	}
}

/* ORC does not tell a debugger where .bss lies. */
static void move_zeros_to_data(LLVMModuleRef module)
{
	HR_FOR_EACH_GLOBAL(global, module) {
		if (!strcmp(hr_ir_section(global), ".bss.hookrec_shared"))
			LLVMSetSection(global, ".data.hookrec_shared");
		else if (!LLVMIsDeclaration(global) && !LLVMIsGlobalConstant(global) &&
			 !*hr_ir_section(global))
			LLVMSetSection(global, ".data");
	}
}

static void add_anchor(LLVMModuleRef module)
{
	LLVMContextRef context = LLVMGetModuleContext(module);
	LLVMValueRef anchor =
		LLVMAddFunction(module, HR_CODE_ANCHOR,
				LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false));
	LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);

	LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, anchor, ""));
	LLVMBuildRetVoid(builder);
	LLVMDisposeBuilder(builder);
}

/*
 * ORC links each function's entry in .eh_frame against all the others, which takes gigabytes for a
 * huge script. LLVM writes that section unless no function can unwind.
 */
static void spare_eh_frame(LLVMModuleRef module)
{
	LLVMAttributeRef never = hr_ir_attribute(LLVMGetModuleContext(module), "nounwind");
	size_t count = 0;

	HR_FOR_EACH_FUNCTION(function, module)
		count++;
	if (count <= MOST_UNWOUND_FUNCTIONS)
		return;
	HR_FOR_EACH_FUNCTION(function, module)
		LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, never);
}

/* Without this, LLVM would end the process over assembly that the host does not have. */
static void keep_first_error(LLVMDiagnosticInfoRef info, void *context)
{
	char **message = context;

	if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !*message)
		*message = LLVMGetDiagInfoDescription(info);
}

struct hr_error *hr_native_emit(LLVMModuleRef module, enum hr_native_aim aim, struct hr_buf *object)
{
	HR_CLEANUP(LLVMDisposeTargetMachine_ptr)
	LLVMTargetMachineRef machine = create_machine(aim == HR_NATIVE_HOT);
	LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
	LLVMMemoryBufferRef bytes = NULL;
	struct hr_error *error;
	char *message = NULL;

	retarget(module, machine);
	if (aim == HR_NATIVE_DEBUGGED)
		move_zeros_to_data(module);
	else
		hr_ir_keep_only_lines(module);
	LLVMConsumeError(LLVMRunPasses(module, passes[aim], machine, options));
	LLVMDisposePassBuilderOptions(options);
	hr_ir_hide_own_lines(module);
	add_anchor(module);
	spare_eh_frame(module);
	LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), keep_first_error, &message);
	if (!LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &bytes))
		hr_buf_add(object, LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes));
	LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), NULL, NULL);
	error = message ? hr_error_new("cannot generate code for the host: %.*s",
				       (int)strcspn(message, "\n"), message)
			: hr_buf_check(object);
	LLVMDisposeMemoryBuffer(bytes);
	LLVMDisposeMessage(message);
	return error;
}
