if(NOT MKA_HAS_WABT)
  return()
endif()
mka_test_suite(mods mka::engine wabt::wabt)
target_include_directories(mods_tests PRIVATE ${PROJECT_SOURCE_DIR}/libmka/mods/src)
target_compile_definitions(mods_tests PRIVATE MKA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
mka_compile_mods(mods_tests trials)

add_executable(mods_generator generator/main.cpp test_functions.cpp)
target_include_directories(mods_generator PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mods_generator PRIVATE wabt::wabt)
target_compile_features(mods_generator PRIVATE cxx_std_23)
target_compile_options(mods_generator PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(mods_generator)

# mka_compile_mods collects its dependencies at configure time, so placeholders must exist by then.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
if(NOT EXISTS ${generated}/m.wat)
  file(WRITE ${generated}/m.wat "")
  file(WRITE ${generated}/mod.json "")
endif()
add_custom_command(OUTPUT ${generated}/m.wat ${generated}/mod.json
                   COMMAND mods_generator ${generated} DEPENDS mods_generator VERBATIM)
mka_compile_mods(mods_tests ${generated})
