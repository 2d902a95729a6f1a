# Each NAME.cpp here becomes the program fuzz_NAME. scripts/fuzz runs them. In a build without
# libFuzzer they are built on request, and run the input files passed as arguments.
add_library(mka_fuzz_harness OBJECT EXCLUDE_FROM_ALL harness/entry.cpp)
if(NOT MKA_FUZZ)
  target_sources(mka_fuzz_harness PRIVATE harness/run_files.cpp)
endif()
target_include_directories(mka_fuzz_harness PUBLIC harness)
target_link_libraries(mka_fuzz_harness PRIVATE mka::engine)
mka_enable_warnings(mka_fuzz_harness)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  # The root is on the path so that a fuzzer can reach a parser's private header.
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}
                                                  ${PROJECT_SOURCE_DIR}/savefmt/src)
  target_link_libraries(fuzz_${name} PRIVATE mka_fuzz_harness)
  target_link_options(fuzz_${name} PRIVATE $<$<BOOL:${MKA_FUZZ}>:-fsanitize=fuzzer>)
  mka_link_all_libraries(fuzz_${name})
  mka_enable_warnings(fuzz_${name})
  add_dependencies(fuzzers fuzz_${name})
endforeach()

target_sources(fuzz_live PRIVATE ../live/session_fixture.cpp)
target_include_directories(fuzz_live PRIVATE ${PROJECT_SOURCE_DIR}/diff/live/src)
target_include_directories(fuzz_live SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/diff/live/generated)
