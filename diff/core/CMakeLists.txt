mka_add_library(diff_core COLD)
target_link_libraries(mka_diff_core PUBLIC mka_replay)
