# A studio's project, which scripts/outside builds away from the checkout with the minimal game
# copied in.
cmake_minimum_required(VERSION 4.4)
project(studio LANGUAGES CXX)

if(MKA_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mka GIT_REPOSITORY ${MKA_GIT_URL} GIT_TAG ${MKA_GIT_TAG})
  FetchContent_MakeAvailable(mka)
else()
  find_package(mka 0.1 REQUIRED)
endif()

add_executable(villages main.cpp minimal/minimal.cpp)
target_link_libraries(villages PRIVATE mka::cli)

enable_testing()
mka_add_corpus_test(golden PROGRAM villages FOLDER golden THREADS 1 2 SHARDS 2)
