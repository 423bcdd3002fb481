/* LLVM's constructors take half of hookrec's start, so only a run that needs LLVM runs them. */
#pragma once

/* Call it before anything of LLVM or clang. Later calls do nothing. */
void hr_llvm_start(void);
