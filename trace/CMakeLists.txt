# Shared, OpenCSD would bring the shared C++ library into every start.
foreach(name opencsd_c_api opencsd)
  find_library(HOOKREC_LIBRARY_${name} NAMES lib${name}.a ${name} REQUIRED)
  add_library(hr_${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(hr_${name} PROPERTIES IMPORTED_LOCATION ${HOOKREC_LIBRARY_${name}}
                                              IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
endforeach()

hookrec_library(hr_trace hr_base bpf zstd iberty traceevent ipt Zydis hr_opencsd_c_api hr_opencsd m)
