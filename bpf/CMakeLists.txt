hookrec_library(hr_bpf hr_base bpf Zydis iberty)
target_compile_definitions(hr_bpf PRIVATE HR_TRIPLET="${CMAKE_LIBRARY_ARCHITECTURE}")
