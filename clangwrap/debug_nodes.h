/* Collects a module's debug information, which LLVM's C interface cannot list. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "clangwrap/ir.h"

/* Zeroed is empty. */
struct hr_debug_nodes {
	HR_VEC(LLVMValueRef) list;
	struct hr_table seen;
};

/* Passes over NULL, what is no node, and what is there already. */
HR_MUST_USE struct hr_error *hr_debug_nodes_add(struct hr_debug_nodes *nodes, LLVMValueRef node);
/* Adds the module's functions, and all that they and the nodes so far lead to. */
HR_MUST_USE struct hr_error *hr_debug_nodes_gather(struct hr_debug_nodes *nodes,
						   LLVMModuleRef module);
void hr_debug_nodes_deinit(struct hr_debug_nodes *nodes);
