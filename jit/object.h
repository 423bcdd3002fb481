/* Turns the native half of a script into machine code for this kind of host. */
#pragma once

#include <llvm-c/Types.h>

#include "base/buf.h"

/* A function at a known place in the object's code, from which the others can be found. */
#define HR_CODE_ANCHOR "hookrec_code"

enum hr_native_aim {
	HR_NATIVE_QUICK,    /* a few cheap passes, and the fast code generator */
	HR_NATIVE_HOT,	    /* all of -O2 */
	HR_NATIVE_DEBUGGED, /* no optimization, and each variable described */
};

/* Optimizes `module` in place, and appends a position-independent ELF object to `object`. */
HR_MUST_USE struct hr_error *hr_native_emit(LLVMModuleRef module, enum hr_native_aim aim,
					    struct hr_buf *object);
