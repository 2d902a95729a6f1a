mka_add_library(engine)
target_link_libraries(mka_engine PUBLIC mka_state)
