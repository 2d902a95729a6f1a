mka_test_suite(libmka mka::engine)

# Compiles one case of undeclared_access.cpp. The compiler's error must match `reason`.
function(mka_compile_test case reason)
  string(TOUPPER ${case} macro)
  add_test(NAME compiling_${case}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++23 -fsyntax-only -D${macro}
                   -I${PROJECT_SOURCE_DIR}/libmka/base/include
                   -I${PROJECT_SOURCE_DIR}/libmka/state/include
                   -I${PROJECT_SOURCE_DIR}/libmka/engine/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/compile/undeclared_access.cpp)
  set_tests_properties(compiling_${case} PROPERTIES PASS_REGULAR_EXPRESSION "${reason}" LABELS compile)
endfunction()

# Keeps the allowed case under the warnings and the linter.
add_library(declared_access OBJECT compile/undeclared_access.cpp)
target_link_libraries(declared_access PRIVATE mka::engine)
target_compile_options(declared_access PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(declared_access)

mka_compile_test(writing_through_read "lvalue required|not assignable")
mka_compile_test(asking_for_the_world "must be an accessor")
mka_compile_test(writing_anywhere_in_batches "may not take one of its parameters")
mka_compile_test(writing_in_a_query "may not take one of its parameters")
mka_compile_test(reading_a_local_column "cannot touch a local column")
mka_compile_test(leaving_out_a_field "2 elements")
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  mka_compile_test(sending_a_128_bit_integer "a cell is a sized integer")
endif()

# As mka_compile_test, but also fails if there is a second error.
function(mka_one_error_test case reason)
  mka_compile_test(${case} "${reason}")
  set_tests_properties(compiling_${case} PROPERTIES FAIL_REGULAR_EXPRESSION "error: .*error: ")
endfunction()

mka_one_error_test(indexing_another_table "of another table than the column")
mka_one_error_test(writing_another_row "not the batch's own")
mka_one_error_test(walking_another_rows_group "only the groups of the batch")
mka_one_error_test(writing_without_rows "need Rows")
mka_one_error_test(creating_in_batches "create the row in that message's handler")
mka_one_error_test(returning_nothing "must return a bool")
mka_one_error_test(sending_a_list_of_strings "of cells or bools")

add_test(NAME finding_the_package_quietly
         COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_SOURCE_DIR}/optional_package
                 -B ${CMAKE_CURRENT_BINARY_DIR}/optional_package -G ${CMAKE_GENERATOR})
add_test(NAME compiling_after_windows_h
         COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DROOT=${PROJECT_SOURCE_DIR}
                 -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/after_windows.cpp
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/compile/after_windows.cmake)
set_tests_properties(finding_the_package_quietly compiling_after_windows_h PROPERTIES LABELS compile)
