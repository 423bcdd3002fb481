# Finds LLVM and clang, and defines the target hr_llvm.
# Their own CMake packages are not used: those demand every tool of the release to be installed.
set(HOOKREC_LLVM_VERSION "" CACHE STRING "LLVM's major version: 19 or 22. Empty takes the first found")
if(HOOKREC_LLVM_VERSION)
  set(config_names llvm-config-${HOOKREC_LLVM_VERSION})
else()
  set(config_names llvm-config-19 llvm-config-22 llvm-config)
endif()
find_program(llvm_config NAMES ${config_names} NO_CACHE)
if(NOT llvm_config)
  message(FATAL_ERROR "None of ${config_names} was found. `./dev build` installs what is needed.")
endif()

function(llvm_query variable)
  execute_process(COMMAND ${llvm_config} ${ARGN} OUTPUT_VARIABLE text ERROR_QUIET
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  separate_arguments(text UNIX_COMMAND "${text}")
  set(${variable} ${text} PARENT_SCOPE)
endfunction()

llvm_query(llvm_version --version)
llvm_query(llvm_include --includedir)
llvm_query(llvm_lib --libdir)
# For a cross build, this machine's llvm-config tells of the same release in the other root.
string(PREPEND llvm_include "${CMAKE_SYSROOT}")
string(PREPEND llvm_lib "${CMAKE_SYSROOT}")
string(REGEX MATCH "^[0-9]+" llvm_major "${llvm_version}")
if(NOT llvm_major EQUAL 19 AND llvm_major LESS 22)
  message(FATAL_ERROR "LLVM ${llvm_version} is not supported; install 19 or 22.")
endif()
set(HOOKREC_CLANG_HEADERS "${llvm_lib}/clang/${llvm_major}/include")

add_library(hr_llvm INTERFACE)
target_include_directories(hr_llvm SYSTEM INTERFACE ${llvm_include})
target_compile_options(hr_llvm INTERFACE
                       $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti -fno-exceptions -Wno-missing-field-initializers>)
# LLVM's inline code changes its layout under AddressSanitizer, and its libraries were built without.
target_compile_options(hr_llvm INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=all>)
target_link_options(hr_llvm INTERFACE "LINKER:-T,${CMAKE_CURRENT_LIST_DIR}/llvm_constructors.ld")

file(GLOB llvm_archives "${llvm_lib}/libLLVM*.a")
file(GLOB clang_archives "${llvm_lib}/libclang[A-Z]*.a")
if(HOOKREC_STATIC_LLVM AND llvm_archives AND clang_archives)
  # Shared LLVM costs about 20 ms of relocations at every start. The linker takes only what is used.
  list(JOIN llvm_archives "," llvm_group)
  list(JOIN clang_archives "," clang_group)
  target_link_libraries(hr_llvm INTERFACE "$<LINK_GROUP:RESCAN,${clang_group},${llvm_group}>" z zstd m)
  target_link_options(hr_llvm INTERFACE -static-libstdc++ -static-libgcc)
else()
  file(GLOB clang_shared "${llvm_lib}/libclang-cpp.so*")
  list(GET clang_shared 0 clang_shared)
  llvm_query(llvm_shared --link-shared --libfiles)
  target_link_libraries(hr_llvm INTERFACE ${clang_shared} ${llvm_shared})
endif()
