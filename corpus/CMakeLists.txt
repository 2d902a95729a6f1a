add_library(mka_corpus STATIC games.cpp minimal/minimal.cpp)
set_target_properties(mka_corpus PROPERTIES UNITY_BUILD ${MKA_UNITY} UNITY_BUILD_MODE GROUP)
foreach(game IN ITEMS expedition faults realm scale trade)
  file(GLOB sources CONFIGURE_DEPENDS ${game}/*.cpp)
  target_sources(mka_corpus PRIVATE ${sources})
  set_property(SOURCE ${sources} PROPERTY UNITY_GROUP ${game})
endforeach()

file(GLOB data CONFIGURE_DEPENDS trade/data/*.csv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${data})
set(trade_files "")
foreach(path IN LISTS data)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND trade_files "  if (name == \"${name}\") return R\"csv(${text})csv\";\n")
endforeach()
configure_file(trade/built_in.cpp.in trade_built_in.cpp @ONLY)
target_sources(mka_corpus PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/trade_built_in.cpp)

target_include_directories(mka_corpus PUBLIC .)
target_link_libraries(mka_corpus PUBLIC mka::engine mka_attach)
mka_enable_warnings(mka_corpus)
# Line tables let `mka debug` name the games' lines. The other build types have debug information.
target_compile_options(mka_corpus PRIVATE
                       $<$<AND:$<CONFIG:Release>,$<PLATFORM_ID:Linux>,$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>>:-g1>)
# The fault fused_multiply requires floating-point contraction.
set_source_files_properties(faults/compilers.cpp PROPERTIES COMPILE_OPTIONS ${MKA_CONTRACT_FLOATS}
                            COMPILE_DEFINITIONS MKA_ALLOW_UNSAFE_FLOATS)

add_executable(mka main.cpp)
target_link_libraries(mka PRIVATE mka::cli mka_corpus)
mka_enable_warnings(mka)
if(MKA_HAS_WABT OR EXISTS "${MKA_MODC}")
  mka_compile_mods(mka mods)
else()
  message(STATUS "The stock mka won't run corpus/mods: there is no wabt, and MKA_MODC names no file")
endif()
