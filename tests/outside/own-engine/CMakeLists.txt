# Two games that have their own engine, which scripts/outside adds to the studio's project
# with the C API's test game copied in.
enable_language(C)

add_executable(carts carts.cpp)
target_link_libraries(carts PRIVATE mka::attach)

add_executable(dungeon dungeon.c dungeon_main.c)
target_link_libraries(dungeon PRIVATE mka::c)
