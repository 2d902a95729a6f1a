if(NOT CMAKE_CROSSCOMPILING)
  find_package(box2d 2.4 CONFIG QUIET)
endif()
# Box2D 3 has another interface.
if(box2d_FOUND AND box2d_VERSION VERSION_LESS 3)
  # The benchmark uses the game too.
  add_library(example_pile INTERFACE)
  target_include_directories(example_pile INTERFACE .)
  target_link_libraries(example_pile INTERFACE box2d::box2d)
  mka_add_example(box2d mka::cli example_pile)
else()
  message(STATUS "Building without example-box2d, which needs Box2D 2.4")
endif()
