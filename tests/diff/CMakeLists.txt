mka_test_suite(diff mka::diff mka::attach mka_corpus)
