include_directories(SYSTEM /usr/lib/llvm-19/include)
hookrec_library(hr_clangwrap hr_base LLVM-19)
