cmake_minimum_required(VERSION 4.4)
project(mka VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Save, replay and verify deterministic simulations")

# Cross compilers lag behind, and the platform matrix has only those of release 12 to prove itself with.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16
   AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "MKA needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name a newer compiler in CXX, and configure in an empty folder.")
endif()

option(MKA_BUILD_CORPUS "Build the sample games and the stock mka program" ${PROJECT_IS_TOP_LEVEL})
option(MKA_BUILD_EXAMPLES "Build those examples whose libraries are found" ${PROJECT_IS_TOP_LEVEL})
option(MKA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MKA_UNIT_TESTS_ONLY "Only those that need no POSIX tools and no compiled Boost" ${WIN32})
option(MKA_BUILD_BENCH "Build the benchmarks" OFF)
option(MKA_FUZZ "Link the fuzzers with libFuzzer; the fuzzers preset has the flags for it" OFF)
option(MKA_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
option(MKA_UNITY "Build faster from nothing, many files at a time" ON)
set(MKA_UNOPTIMISED "" CACHE STRING "Libraries whose build time matters more than their speed")
set(MKA_LIGHTLY_OPTIMISED "" CACHE STRING "Libraries that GCC compiles with -O1")
option(MKA_STANDARD_ONLY "Use no compiler extension, and no system call that can be done without" OFF)
option(MKA_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
# MKA imports no modules, and a file that is scanned for them is left out of unity builds.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/public/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Wabt.cmake)
include(cmake/Optional.cmake)
include(cmake/public/Corpus.cmake)
include(cmake/public/Mods.cmake)

if(MKA_FUZZ)
  # Tracing each comparison in loops over cells would take two fifths of the save fuzzer's time.
  # Code that parses turns it on again, as it leads a fuzzer to marks and limits.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=indirect-calls,trace-cmp)
  set(MKA_TRACE_COMPARISONS -fsanitize-coverage=trace-cmp)
endif()

add_subdirectory(libmka)
add_subdirectory(savefmt)
add_subdirectory(savefmt/sqlite)
add_subdirectory(replay)
add_subdirectory(diff)
if(MKA_HAS_VIEW)
  add_subdirectory(view)
  mka_public_target(view mka_view mka::diff)
endif()
add_subdirectory(cli)

mka_public_target(engine mka_mods)
mka_public_target(savefmt mka_savefmt mka::engine)
mka_public_target(sqlite mka_sqlite mka::savefmt)
mka_public_target(replay mka_replay mka::savefmt)
mka_public_target(live mka_diff_live mka::replay)
mka_public_target(diff mka_diff_tools mka::live)
mka_public_target(attach mka_attach mka_diff_live)
mka_public_target(cli mka_cli mka::attach mka::diff)

if(MKA_WITH_C)
  add_subdirectory(capi)
  # The library is C++ inside, so only its examples and tests need a C compiler.
  if(MKA_BUILD_EXAMPLES OR MKA_BUILD_TESTS)
    enable_language(C)
  endif()
endif()

if(MKA_BUILD_CORPUS OR MKA_BUILD_TESTS OR MKA_BUILD_BENCH)
  add_subdirectory(corpus)
endif()

if(MKA_BUILD_EXAMPLES OR (MKA_BUILD_TESTS AND NOT MKA_UNIT_TESTS_ONLY))
  add_subdirectory(examples)
endif()

if(MKA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MKA_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(MKA_INSTALL)
  include(cmake/Install.cmake)
endif()
