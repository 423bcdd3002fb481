file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB commands CONFIGURE_DEPENDS main.c cmd_*.c)
file(GLOB standalone CONFIGURE_DEPENDS standalone/*.c)
list(REMOVE_ITEM sources ${commands} ${standalone})

add_library(hr_driver STATIC ${sources})
target_link_libraries(hr_driver PUBLIC hr_hooks hr_trace hr_clangwrap hr_jit cmocka)
hookrec_warnings(hr_driver)

add_executable(hookrec ${commands})
target_link_libraries(hookrec PRIVATE hr_driver)
target_link_options(hookrec PRIVATE -Wl,--gc-sections,--as-needed)
set_target_properties(hookrec PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
hookrec_warnings(hookrec)
