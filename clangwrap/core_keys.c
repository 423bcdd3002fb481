#include "clangwrap/core_keys.h"

#include <llvm-c/DebugInfo.h>

#include "base/table.h"
#include "base/text.h"

enum {
	NAME_OPERAND = 2,
	DWARF_TYPEDEF = 0x16
};

struct walk {
	struct hr_table seen;
	HR_VEC(LLVMValueRef) nodes;
};

static void walk_deinit(struct walk *walk)
{
	hr_table_deinit(&walk->seen);
	HR_VEC_DEINIT(&walk->nodes);
}

bool hr_uses_core(LLVMModuleRef module)
{
	HR_FOR_EACH_FUNCTION(function, module)
		if (hr_skip_prefix(hr_ir_name(function), "llvm.preserve.") ||
		    hr_skip_prefix(hr_ir_name(function), "llvm.bpf."))
			return true;
	return false;
}

static struct hr_error *add(struct walk *walk, LLVMValueRef node)
{
	if (!node || !LLVMIsAMDNode(node) || hr_table_get(&walk->seen, (uintptr_t)node))
		return NULL;
	HR_VEC_PUSH(&walk->nodes, node);
	return hr_table_put(&walk->seen, (uintptr_t)node, node);
}

static LLVMValueRef *operands_of(LLVMValueRef node)
{
	LLVMValueRef *operands = calloc(LLVMGetMDNodeNumOperands(node) + 1, sizeof(*operands));

	if (operands)
		LLVMGetMDNodeOperands(node, operands);
	return operands;
}

static struct hr_error *find_nodes(struct walk *walk, LLVMModuleRef module)
{
	static const char access[] = "llvm.preserve.access.index";
	LLVMContextRef context = LLVMGetModuleContext(module);
	unsigned int kind = LLVMGetMDKindIDInContext(context, access, strlen(access));

	HR_FOR_EACH_FUNCTION(function, module) {
		if (LLVMGetSubprogram(function))
			HR_TRY(add(walk,
				   LLVMMetadataAsValue(context, LLVMGetSubprogram(function))));
		HR_FOR_EACH_INSTRUCTION(instruction, function)
			HR_TRY(add(walk, LLVMGetMetadata(instruction, kind)));
	}
	for (size_t i = 0; i < walk->nodes.count; i++) {
		HR_AUTO_FREE LLVMValueRef *operands =
			HR_OR_NOMEM(operands_of(walk->nodes.items[i]));

		for (unsigned int j = 0; j < LLVMGetMDNodeNumOperands(walk->nodes.items[i]); j++)
			HR_TRY(add(walk, operands[j]));
	}
	return NULL;
}

static bool can_start_access(LLVMMetadataRef node)
{
	LLVMMetadataKind kind = LLVMGetMetadataKind(node);

	return kind == LLVMDICompositeTypeMetadataKind || kind == LLVMDIBasicTypeMetadataKind ||
	       (kind == LLVMDIDerivedTypeMetadataKind && LLVMGetDINodeTag(node) == DWARF_TYPEDEF);
}

static struct hr_error *rename_type(struct hr_core_keys *keys, LLVMValueRef type, bool name_unnamed)
{
	static unsigned int serial;
	HR_AUTO_FREE LLVMValueRef *operands = HR_OR_NOMEM(operands_of(type));
	__auto_type entry = operands[NAME_OPERAND] || name_unnamed
				    ? HR_OR_NOMEM(HR_VEC_ADD(&keys->renamed))
				    : NULL;
	char name[16];

	if (!entry)
		return NULL;
	entry->type = type;
	entry->name = operands[NAME_OPERAND];
	snprintf(name, sizeof(name), "#%u", serial++);
	LLVMReplaceMDNodeOperandWith(
		type, NAME_OPERAND,
		LLVMMDStringInContext2(LLVMGetTypeContext(LLVMTypeOf(type)), name, strlen(name)));
	return NULL;
}

struct hr_error *hr_core_keys_init(struct hr_core_keys *keys, LLVMModuleRef module,
				   bool name_unnamed)
{
	static unsigned int modules;
	HR_CLEANUP(walk_deinit) struct walk walk = { 0 };

	*keys = (struct hr_core_keys){ 0 };
	if (!hr_uses_core(module) || !modules++)
		return NULL;
	HR_TRY(find_nodes(&walk, module));
	HR_VEC_FOR_EACH(node, &walk.nodes)
		if (can_start_access(LLVMValueAsMetadata(*node)))
			HR_TRY(rename_type(keys, *node, name_unnamed));
	return NULL;
}

void hr_core_keys_deinit(struct hr_core_keys *keys)
{
	HR_VEC_FOR_EACH(entry, &keys->renamed)
		LLVMReplaceMDNodeOperandWith(entry->type, NAME_OPERAND,
					     entry->name ? LLVMValueAsMetadata(entry->name) : NULL);
	HR_VEC_DEINIT(&keys->renamed);
}
