mka_test_suite(live mka::diff mka::attach mka_corpus)
target_sources(live_tests PRIVATE ../diff/mine_game.cpp)
# A tampering peer needs the protocol's own messages.
target_include_directories(live_tests PRIVATE ${PROJECT_SOURCE_DIR}/diff/live/src)
target_include_directories(live_tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/diff/live/generated)
