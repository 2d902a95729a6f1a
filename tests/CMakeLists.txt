find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS unit_test_framework)

add_library(mka_test_main OBJECT main.cpp)
target_link_libraries(mka_test_main PUBLIC Boost::unit_test_framework)

# Makes the test NAME from a list of sources, and links it with the rest.
function(mka_test_program name sources)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE mka_test_main fmt::fmt mka_header_libraries ${ARGN})
  # Tests spend their time in the libraries, so they are built for a quick compile.
  target_compile_options(${name}_tests PRIVATE ${MKA_NO_OPTIMISATION})
  mka_unity(${name}_tests)
  mka_warnings(${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

# The same, from the sources of the folder NAME.
function(mka_test_suite name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  mka_test_program(${name} "${sources}" ${ARGN})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
