set(MKA_PEERS ${PROJECT_SOURCE_DIR}/build/peers CACHE PATH "Where EnTT and Blosc2 are installed")
if(NOT EXISTS ${MKA_PEERS}/include/blosc2.h OR NOT EXISTS ${MKA_PEERS}/include/entt)
  message(WARNING "mka_bench is not built, as ${MKA_PEERS} lacks EnTT or Blosc2. "
                  "scripts/bench installs them.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp harness/*.cpp baselines/*.cpp)
if(NOT TARGET example_pile)
  list(FILTER sources EXCLUDE REGEX attach_box2d.cpp$)
endif()
if(NOT MKA_WITH_C)
  list(FILTER sources EXCLUDE REGEX "/(c_api|c_containers|calls)[.]cpp$")
endif()
add_executable(mka_bench EXCLUDE_FROM_ALL ${sources})
target_include_directories(mka_bench PRIVATE harness)
# Searched last, so that other headers in MKA_PEERS don't hide the system's.
target_compile_options(mka_bench PRIVATE -idirafter${MKA_PEERS}/include)
mka_link_all_libraries(mka_bench)
target_link_libraries(mka_bench PRIVATE $<TARGET_NAME_IF_EXISTS:example_pile>)
# At run time, MKA and Blosc2 then both use the Zstandard in MKA_PEERS.
target_link_libraries(mka_bench PRIVATE -Wl,${MKA_PEERS}/lib/libblosc2.so,-rpath,${MKA_PEERS}/lib)
mka_enable_warnings(mka_bench)

set_property(SOURCE harness/program.cpp view.cpp PROPERTY COMPILE_DEFINITIONS
             MKA_PROGRAM="${PROJECT_BINARY_DIR}/bin/mka")
add_executable(compare_game EXCLUDE_FROM_ALL compare/game.cpp)
target_link_libraries(compare_game PRIVATE mka::attach)
mka_enable_warnings(compare_game)
add_dependencies(mka_bench compare_game)
set_property(SOURCE compare.cpp PROPERTY COMPILE_DEFINITIONS
             MKA_COMPARE_GAME="$<TARGET_FILE:compare_game>")
set(root ${PROJECT_SOURCE_DIR})
set_property(SOURCE compile_time.cpp PROPERTY COMPILE_DEFINITIONS
  "MKA_COMPILE_GAME=\"${CMAKE_CXX_COMPILER} -std=c++23 -ffp-contract=off -I${root}/corpus \
-I${root}/libmka/base/include -I${root}/libmka/state/include -I${root}/libmka/engine/include \
-c ${root}/bench/compile_time/game.cpp -o /dev/null\"")
# Never built. This gives the linter a compile command for it.
add_library(compile_time_game OBJECT EXCLUDE_FROM_ALL compile_time/game.cpp)
target_link_libraries(compile_time_game PRIVATE mka_corpus)
if(MKA_HAS_VIEW)
  target_link_libraries(mka_bench PRIVATE mka::httplib)
  set_property(SOURCE view.cpp APPEND PROPERTY COMPILE_DEFINITIONS MKA_HAS_VIEW)
endif()
if(MKA_WITH_C)
  target_sources(mka_bench PRIVATE calls_in_c.c)
  target_link_libraries(mka_bench PRIVATE mka::c)
endif()
if(TARGET mka)
  add_dependencies(mka_bench mka)
endif()

# MKA is the default portable build. The baselines are compiled for this machine's CPU.
set_property(SOURCE baselines/array_loops.cpp baselines/entt_world.cpp PROPERTY COMPILE_OPTIONS -march=native)
