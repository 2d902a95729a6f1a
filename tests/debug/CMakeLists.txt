mka_test_program(debug alignment_test.cpp mka_diff_tools)
target_include_directories(debug_tests PRIVATE ${PROJECT_SOURCE_DIR}/diff/tools/src)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND OR NOT MKA_WITH_C OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

# A later version of game.c, with one more draw, in which every line has moved.
file(READ game.c source)
string(REPLACE "/* insertion point */" "if (turn == 3) draw_random(); /* line: inserted */\n" source "${source}")
set(moved_source ${CMAKE_CURRENT_BINARY_DIR}/moved/game.c)
file(GENERATE OUTPUT ${moved_source} CONTENT "\n\n\n${source}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS game.c)

add_executable(debug-c game.c)
add_executable(debug-c-moved ${moved_source})
add_executable(debug-cpp game.cpp)
target_link_libraries(debug-c PRIVATE mka::c)
target_link_libraries(debug-c-moved PRIVATE mka::c)
target_link_libraries(debug-cpp PRIVATE mka::attach)
target_compile_options(debug-c PRIVATE -g -O2)
target_compile_options(debug-c-moved PRIVATE -g -O0)
target_compile_options(debug-cpp PRIVATE -g -O0)
foreach(program IN ITEMS debug-c debug-c-moved debug-cpp)
  mka_enable_warnings(${program})
  add_dependencies(debug_tests ${program})
endforeach()
add_dependencies(debug_tests mka)

# The environment variable MKA_TEST_DEBUGGER selects another debugger.
add_test(NAME debug_commands
         COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py
                 $<TARGET_FILE_DIR:debug-c>)
set_tests_properties(debug_commands PROPERTIES SKIP_RETURN_CODE 77 COST 100)
