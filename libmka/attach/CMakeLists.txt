mka_add_library(attach)
target_link_libraries(mka_attach PUBLIC mka_state)
