mka_test_suite(savefmt mka::diff mka_corpus mka::zstd)
target_include_directories(savefmt_tests PRIVATE ${PROJECT_SOURCE_DIR}/savefmt/src)
