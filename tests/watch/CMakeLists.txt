# The lifetime of watches and recordings, tested through real processes.
add_executable(lifetime-game platform/game.cpp)
target_link_libraries(lifetime-game PRIVATE mka::attach mka::cli)
target_compile_options(lifetime-game PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(lifetime-game)

add_executable(compared-game platform/compared_game.cpp)
target_link_libraries(compared-game PRIVATE mka::attach)
target_compile_options(compared-game PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(compared-game)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
if(NOT MKA_WITH_C)
  list(FILTER sources EXCLUDE REGEX "/c_api_test.cpp$")
endif()
mka_test_program(watch "${sources};${PROJECT_SOURCE_DIR}/tests/cli/program.cpp" mka_ledger_game mka_corpus
                 mka::replay)
target_compile_definitions(watch_tests PRIVATE MKA_PROGRAM="$<TARGET_FILE:mka>"
                                               MKA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(watch_tests mka ledger lifetime-game compared-game)

if(MKA_WITH_C)
  add_executable(lifetime-game-c platform/game.c)
  target_link_libraries(lifetime-game-c PRIVATE mka::c Threads::Threads)
  target_compile_definitions(lifetime-game-c PRIVATE _POSIX_C_SOURCE=200809L)
  mka_enable_warnings(lifetime-game-c)
  mka_c_program(lifetime-game-c 11)
  add_dependencies(watch_tests lifetime-game-c)
endif()
