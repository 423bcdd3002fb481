/* Starts ORC as a linker alone. Its C interface would also build two code generators. */
#pragma once

#include <llvm-c/LLJIT.h>

LLVM_C_EXTERN_C_BEGIN

LLVMErrorRef hr_orc_create(const char *triple, LLVMOrcLLJITRef *orc);

LLVM_C_EXTERN_C_END
