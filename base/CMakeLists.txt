hookrec_library(hr_base dw elf Threads::Threads)
