# scripts/outside builds the studio's project. This only gives the linter compile commands.
add_library(studio_main OBJECT EXCLUDE_FROM_ALL studio/main.cpp own-engine/carts.cpp)
target_link_libraries(studio_main PRIVATE mka::cli mka_corpus)
