/* LLVM is most of hookrec's start and of its memory, so a run has it only while it needs it. */
#pragma once

/* Call it before anything of LLVM or clang. Later calls do nothing. */
void hr_llvm_start(void);
/* The small part of that which is enough for ORC to link an object. */
void hr_llvm_start_linker(void);
/* Gives the pages of its code back. Those that are still needed return when they are touched. */
void hr_llvm_rest(void);
