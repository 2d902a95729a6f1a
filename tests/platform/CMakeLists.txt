# Each of these files is compiled with options of its own, which follow those that it inherits.
mka_test_suite(platform mka::engine)
set_property(SOURCE contracted.cpp PROPERTY COMPILE_OPTIONS -O2 -ffp-contract=fast)
set_property(SOURCE fast_maths.cpp PROPERTY COMPILE_OPTIONS -ffast-math)
set_property(SOURCE reordered.cpp PROPERTY COMPILE_OPTIONS -O2 -funsafe-math-optimizations)

# Rejects a Clang older than the release that MKA supports, which lacks some of its options.
function(validate_clang_version result program)
  execute_process(COMMAND ${program} -dumpversion OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version VERSION_GREATER_EQUAL 22)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(clang_program NAMES clang-22 clang VALIDATOR validate_clang_version NO_CACHE)
if(clang_program)
  add_test(NAME clang_cl_options
           COMMAND ${CMAKE_COMMAND} -DCLANG=${clang_program} -DROOT=${PROJECT_SOURCE_DIR}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/clang_cl_options.cmake)
endif()
