hookrec_library(hr_jit hr_base hr_llvm)
