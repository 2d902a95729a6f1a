# Games with planted faults, as a program. `mka debug` must find its lines in any type of build.
add_executable(planted main.cpp)
target_link_libraries(planted PRIVATE mka::attach mka::cli mka::engine)
target_compile_options(planted PRIVATE ${MKA_NO_OPTIMISATION} $<$<NOT:$<BOOL:${MSVC}>>:-g>)
mka_enable_warnings(planted)
if(TARGET cli_tests)
  add_dependencies(cli_tests planted)
endif()
