mka_add_library(replay)
target_link_libraries(mka_replay PUBLIC mka_savefmt)
target_compile_options(mka_replay PRIVATE ${MKA_TRACE_COMPARISONS})
