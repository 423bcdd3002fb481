hookrec_library(hr_trace hr_base bpf zstd iberty traceevent ipt Zydis opencsd_c_api opencsd m)
