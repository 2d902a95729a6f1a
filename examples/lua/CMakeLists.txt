if(NOT CMAKE_CROSSCOMPILING)
  find_package(Lua 5.4 EXACT QUIET)
endif()
if(NOT LUA_FOUND)
  message(STATUS "Building without example-lua, which needs Lua 5.4")
  return()
endif()

# The script is built in, so that the program runs from any directory.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS economy.lua)
file(READ economy.lua script)
file(CONFIGURE OUTPUT economy.inc CONTENT "R\"lua(@script@)lua\"" @ONLY)

mka_add_example(lua mka::cli ${LUA_LIBRARIES})
target_include_directories(example-lua SYSTEM PRIVATE ${LUA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
