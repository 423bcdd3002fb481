# Shared, OpenCSD would bring the shared C++ library into every start.
find_library(HOOKREC_OPENCSD_C_API NAMES libopencsd_c_api.a opencsd_c_api REQUIRED)
find_library(HOOKREC_OPENCSD NAMES libopencsd.a opencsd REQUIRED)

hookrec_library(hr_trace hr_base hr_bpf bpf zstd iberty traceevent Zydis ${HOOKREC_OPENCSD_C_API}
                ${HOOKREC_OPENCSD} m)
# gcc would load two fields at once that were just stored one by one, which stalls the CPU.
target_compile_options(hr_trace PRIVATE -fno-tree-slp-vectorize)
