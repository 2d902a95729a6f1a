add_library(example_fixture OBJECT ../cli/program.cpp)
target_include_directories(example_fixture PRIVATE ..)
target_link_libraries(example_fixture PRIVATE Boost::unit_test_framework mka_header_libraries)
target_compile_features(example_fixture PRIVATE cxx_std_23)
target_compile_options(example_fixture PRIVATE ${MKA_NO_OPTIMISATION})
target_compile_definitions(example_fixture PRIVATE MKA_PROGRAM="$<TARGET_FILE:mka>")

# Adds the test NAME for the program example-NAME, if that is built.
function(add_example_test name)
  if(NOT TARGET example-${name})
    return()
  endif()
  mka_test_program(${name} ${name}_test.cpp example_fixture ${ARGN})
  target_compile_features(${name}_tests PRIVATE cxx_std_23)
  add_dependencies(${name}_tests example-${name})
endfunction()

add_example_test(box2d)
add_example_test(lockstep)
add_example_test(lua)
find_package(EnTT CONFIG QUIET)
add_example_test(entt mka::attach EnTT::EnTT)

# It fails unless both players end in the state of a game without input delay.
add_test(NAME rollback COMMAND example-rollback)
