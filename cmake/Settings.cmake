# Compiler settings, and the one way that a folder becomes a library.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE HR_VERSION="${PROJECT_VERSION}")
# -iquote, so that our bpf/ never shadows libbpf's <bpf/...>.
add_compile_options("-iquote${PROJECT_SOURCE_DIR}" -ffunction-sections -fdata-sections
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")

if(HOOKREC_SANITIZE OR HOOKREC_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(HOOKREC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

function(hookrec_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${HOOKREC_WERROR}>:-Werror>)
endfunction()

# hookrec_library(NAME LIBRARY...): every source below this folder, and what it may use.
function(hookrec_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
  if(NOT sources)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  hookrec_warnings(${name})
endfunction()
