set(apart audit desync)
mka_test_suite(cli mka::cli mka_ledger_game)
target_include_directories(cli_tests PRIVATE ${PROJECT_SOURCE_DIR}/cli/src)
target_compile_definitions(cli_tests PRIVATE MKA_PROGRAM="$<TARGET_FILE:mka>"
                                             MKA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(cli_tests mka ledger watched example-structs)
if(MKA_HAS_WABT)
  set_property(SOURCE mods_test.cpp PROPERTY COMPILE_DEFINITIONS MKA_WITH_WABT)
endif()
