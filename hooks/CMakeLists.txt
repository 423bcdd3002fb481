hookrec_library(hr_hooks hr_bpf m)
