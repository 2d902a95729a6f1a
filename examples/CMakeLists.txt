# Adds the program example-NAME from the directory NAME, and links the remaining arguments.
function(mka_add_example name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/${name}/*.cpp
                                      ${PROJECT_SOURCE_DIR}/examples/${name}/*.c)
  add_executable(example-${name} ${sources})
  target_link_libraries(example-${name} PRIVATE ${ARGN})
  mka_enable_warnings(example-${name})
endfunction()

file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(example IN LISTS examples)
  cmake_path(GET example PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
