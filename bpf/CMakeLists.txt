hookrec_library(hr_bpf hr_base bpf Zydis iberty)
