if(NOT MKA_HAS_WABT AND NOT MKA_MODC)
  return()
endif()
# This file is the engine's only link to wabt. Built here without it, it replaces the library's.
mka_test_suite(mods_without_wabt mka_corpus)
target_sources(mods_without_wabt_tests PRIVATE ${PROJECT_SOURCE_DIR}/libmka/mods/src/code.cpp)
target_include_directories(mods_without_wabt_tests PRIVATE ${PROJECT_SOURCE_DIR}/libmka/mods/src)
target_compile_definitions(mods_without_wabt_tests PRIVATE MKA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
mka_compile_mods(mods_without_wabt_tests ${PROJECT_SOURCE_DIR}/corpus/mods/tolls)
