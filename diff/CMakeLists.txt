add_subdirectory(core)
add_subdirectory(live)
add_subdirectory(tools)
