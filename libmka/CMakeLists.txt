add_subdirectory(state)
add_subdirectory(engine)
add_subdirectory(mods)
add_subdirectory(attach)
