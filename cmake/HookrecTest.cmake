# Runs a project's BPF tests under CTest.
#
#   hookrec_add_test(FILE.c... [NAME name] [ENGINE native|kernel|both] [TIMEOUT seconds]
#                    [DEFINITIONS NAME[=VALUE]...] [INCLUDE_DIRECTORIES folder...]
#                    [COVERAGE file] [OPTIONS option...])
#
# Each file becomes one test, named after it. With NAME, all of them become one test of that name.
# Nothing is built: hookrec compiles the files when the test runs.
include_guard(GLOBAL)

find_program(HOOKREC_EXECUTABLE hookrec
             HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build")

function(hookrec_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;ENGINE;TIMEOUT;COVERAGE"
                        "DEFINITIONS;INCLUDE_DIRECTORIES;OPTIONS")
  if(NOT HOOKREC_EXECUTABLE)
    message(FATAL_ERROR "hookrec_add_test: hookrec was not found; set HOOKREC_EXECUTABLE")
  endif()
  list(LENGTH arg_UNPARSED_ARGUMENTS count)
  if(count EQUAL 0)
    message(FATAL_ERROR "hookrec_add_test: name the files that hold the tests")
  endif()
  if(DEFINED arg_COVERAGE AND count GREATER 1 AND NOT DEFINED arg_NAME)
    message(FATAL_ERROR "hookrec_add_test: COVERAGE of several files needs NAME")
  endif()

  set(command "${HOOKREC_EXECUTABLE}" test)
  foreach(option ENGINE TIMEOUT COVERAGE)
    string(TOLOWER ${option} flag)
    if(DEFINED arg_${option})
      list(APPEND command "--${flag}=${arg_${option}}")
    endif()
  endforeach()
  foreach(definition IN LISTS arg_DEFINITIONS)
    list(APPEND command "-D${definition}")
  endforeach()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    get_filename_component(folder "${folder}" ABSOLUTE)
    list(APPEND command "-I${folder}")
  endforeach()
  list(APPEND command ${arg_OPTIONS})

  set(paths)
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(path "${file}" ABSOLUTE)
    list(APPEND paths "${path}")
    if(NOT DEFINED arg_NAME)
      get_filename_component(name "${file}" NAME_WLE)
      add_test(NAME "${name}" COMMAND ${command} "${path}")
      set_tests_properties("${name}" PROPERTIES LABELS bpf)
    endif()
  endforeach()
  if(DEFINED arg_NAME)
    add_test(NAME "${arg_NAME}" COMMAND ${command} ${paths})
    set_tests_properties("${arg_NAME}" PROPERTIES LABELS bpf)
  endif()
endfunction()
