hookrec_library(hr_clangwrap hr_base hr_probe hr_bpf hr_llvm)

# Nearly all the time of a C++ file goes to clang's headers, which a group of them reads once.
set_target_properties(hr_clangwrap PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(group frontend host_code short)
  file(GLOB sources CONFIGURE_DEPENDS ${group}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/transform|host_code/arguments")
  set_property(SOURCE ${sources} PROPERTY UNITY_GROUP ${group})
endforeach()
set_property(SOURCE editor/header.cpp editor/names.cpp PROPERTY UNITY_GROUP short)
set_property(SOURCE frontend/host_target.cpp frontend/late_bodies.cpp PROPERTY UNITY_GROUP private)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/hr_clangwrap.dir/Unity/unity_private_cxx.cxx
             PROPERTY COMPILE_OPTIONS -fno-access-control)

# What scripts can include with nothing installed: our headers, libbpf's, and clang's own.
set(headers "")
file(GLOB_RECURSE ours CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*.h)
foreach(name ${ours})
  list(APPEND headers ${name} ${PROJECT_SOURCE_DIR}/include/${name})
endforeach()

foreach(name bpf_helpers.h bpf_core_read.h bpf_tracing.h bpf_endian.h usdt.bpf.h)
  list(APPEND headers libbpf/${name} ${HOOKREC_LIBBPF_HEADERS}/bpf/${name})
endforeach()

# frontend/helpers.cpp declares a helper when a script names it, from a line made here.
set(defs ${HOOKREC_LIBBPF_HEADERS}/bpf/bpf_helper_defs.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${defs})
file(READ ${defs} text)
string(REPLACE ";" "" text "${text}")
string(REGEX MATCHALL "\nstruct [a-z0-9_]+" structs "${text}")
string(REGEX MATCHALL "\nstatic [^\n]+" helpers "${text}")
list(JOIN helpers "" helpers)
string(REGEX REPLACE
       "static (__bpf_fastcall )?([^(]+)\\(\\*( const )?([a-z0-9_]+)\\)\\(([^)]*)\\) = \\(void \\*\\) ([0-9]+)"
       "\\4;\\6;\\2;\\5" helpers "${helpers}")
set(made ${CMAKE_CURRENT_BINARY_DIR})
file(CONFIGURE OUTPUT ${made}/helpers CONTENT "@helpers@\n" @ONLY)
file(CONFIGURE OUTPUT ${made}/bpf_helper_defs.h CONTENT "#define __HOOKREC_HELPERS@structs@;\n" @ONLY)
list(APPEND headers libbpf/helpers ${made}/helpers libbpf/bpf_helper_defs.h ${made}/bpf_helper_defs.h)

file(GLOB clangs RELATIVE ${HOOKREC_CLANG_HEADERS} ${HOOKREC_CLANG_HEADERS}/*.h)
list(FILTER clangs INCLUDE REGEX "^(std.*|__std.*|__float_.*|float|limits|inttypes|iso646|tgmath)\\.h$")
foreach(name ${clangs})
  list(APPEND headers ${name} ${HOOKREC_CLANG_HEADERS}/${name})
endforeach()

hookrec_embed(${CMAKE_CURRENT_BINARY_DIR}/headers.c hr_built_in_headers ${headers})
# An editor gets libbpf's own declarations, with their comments.
hookrec_embed(${made}/editor_headers.c hr_editor_headers libbpf/bpf_helper_defs.h ${defs})
target_sources(hr_clangwrap PRIVATE ${made}/headers.c ${made}/editor_headers.c)

# The unwinder is the same for every script, and takes several times as long to compile as one does.
find_program(clang NAMES clang-${llvm_major} REQUIRED NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
set(include ${PROJECT_SOURCE_DIR}/include)
list(TRANSFORM ours PREPEND ${include}/)
list(FILTER ours INCLUDE REGEX "/(unwind[a-z_]*|types)\\.h$")
function(compile_for_bpf output header)
  add_custom_command(
    OUTPUT ${made}/${output}
    COMMAND ${clang} --target=bpfel -mcpu=v3 -O2 -std=gnu17 -fno-strict-aliasing -gdwarf-4 -nostdinc
            -D__${CMAKE_SYSTEM_PROCESSOR}__ -isystem ${include} -fdebug-compilation-dir=.
            -fdebug-prefix-map=${include}=/hookrec-built-in ${ARGN} -c -xc
            ${include}/hookrec/${header} -o ${made}/${output}
    DEPENDS ${ours} VERBATIM)
endfunction()
compile_for_bpf(unwind.o unwind.h)
compile_for_bpf(unwind_calls.bc unwind_calls.h -emit-llvm)
hookrec_embed(${made}/unwinder.c hr_unwinder_parts calls ${made}/unwind_calls.bc object ${made}/unwind.o)
target_sources(hr_clangwrap PRIVATE ${made}/unwinder.c)
