hookrec_library(hr_hooks hr_bpf m)

# The system calls that this machine's headers know, for hookrec_syscall_name().
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" syscalls "${macros}")
list(FILTER syscalls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM syscalls REPLACE "#define __NR_(.*)" "SYSCALL(\\1)\n")
list(SORT syscalls)
list(JOIN syscalls "" syscalls)
file(CONFIGURE OUTPUT syscall_list.h CONTENT "${syscalls}")
target_include_directories(hr_hooks PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
