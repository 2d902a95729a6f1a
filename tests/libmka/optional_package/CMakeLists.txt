# A project that can do without MKA, on a machine that lacks one of MKA's libraries.
cmake_minimum_required(VERSION 4.4)
project(optional_package CXX)

set(mka_DIR ${PROJECT_BINARY_DIR}/mka)
set(MKA_HAS_WABT OFF)
configure_file(../../../cmake/mka-config.cmake.in ${mka_DIR}/mka-config.cmake @ONLY)
file(COPY ../../../cmake/LinkedLibraries.cmake DESTINATION ${mka_DIR})

set(CMAKE_DISABLE_FIND_PACKAGE_Threads ON)
find_package(mka QUIET)
if(mka_FOUND OR NOT mka_NOT_FOUND_MESSAGE MATCHES "Threads")
  message(FATAL_ERROR "MKA should be reported as missing, because Threads is missing")
endif()
