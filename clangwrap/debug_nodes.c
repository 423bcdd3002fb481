#include "clangwrap/debug_nodes.h"

#include <llvm-c/DebugInfo.h>

struct hr_error *hr_debug_nodes_add(struct hr_debug_nodes *nodes, LLVMValueRef node)
{
	if (!node || !LLVMIsAMDNode(node) || hr_table_get(&nodes->seen, (uintptr_t)node))
		return NULL;
	HR_VEC_PUSH(&nodes->list, node);
	return hr_table_put(&nodes->seen, (uintptr_t)node, node);
}

struct hr_error *hr_debug_nodes_gather(struct hr_debug_nodes *nodes, LLVMModuleRef module)
{
	LLVMContextRef context = LLVMGetModuleContext(module);

	HR_FOR_EACH_FUNCTION(function, module) {
		LLVMMetadataRef subprogram = LLVMGetSubprogram(function);

		if (subprogram)
			HR_TRY(hr_debug_nodes_add(nodes, LLVMMetadataAsValue(context, subprogram)));
	}
	for (size_t done = 0; done < nodes->list.count; done++) {
		LLVMValueRef node = nodes->list.items[done];

		for (unsigned int i = 0; i < LLVMGetMDNodeNumOperands(node); i++)
			HR_TRY(hr_debug_nodes_add(nodes, LLVMGetOperand(node, i)));
	}
	return NULL;
}

void hr_debug_nodes_deinit(struct hr_debug_nodes *nodes)
{
	HR_VEC_DEINIT(&nodes->list);
	hr_table_deinit(&nodes->seen);
}
