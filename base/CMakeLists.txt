hookrec_library(hr_base dw elf z Threads::Threads)
