mka_test_suite(golden mka::replay)
target_include_directories(golden_tests PRIVATE ${PROJECT_SOURCE_DIR}/savefmt/src)
target_compile_definitions(golden_tests PRIVATE MKA_GOLDEN="${PROJECT_SOURCE_DIR}/corpus/golden")

mka_add_corpus_test(golden_corpus PROGRAM mka FOLDER ${PROJECT_SOURCE_DIR}/corpus)
