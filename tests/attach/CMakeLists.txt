# A game with its own loop, with faults that its arguments select.
add_executable(watched watched/main.cpp)
target_link_libraries(watched PRIVATE mka::attach)
target_compile_options(watched PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(watched)

mka_test_suite(attach mka::attach mka::engine)

# Compiles the file with a supported type, so that the warnings and the linter cover it.
add_library(supported_type OBJECT compile/unsupported_types.cpp)
target_link_libraries(supported_type PRIVATE mka::attach)
target_compile_options(supported_type PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(supported_type)

# Adds the test compiling_NAME: describing a member of `type` must fail with `reason`.
function(mka_unsupported_type_test name type reason)
  add_test(NAME compiling_${name}
           COMMAND ${CMAKE_CXX_COMPILER} -std=gnu++23 -fsyntax-only "-DVALUE_TYPE=${type}"
                   -I${PROJECT_SOURCE_DIR}/libmka/base/include
                   -I${PROJECT_SOURCE_DIR}/libmka/state/include
                   -I${PROJECT_SOURCE_DIR}/libmka/attach/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/compile/unsupported_types.cpp)
  set_tests_properties(compiling_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${reason}" LABELS compile)
endfunction()

mka_unsupported_type_test(long_doubles "std::vector<long double>" "no cell type can store")
mka_unsupported_type_test(a_bitset "std::bitset<8>" "this type needs a description")
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  mka_unsupported_type_test(a_128_bit_integer __int128 "no cell type can store")
endif()
