mka_test_suite(corpus mka_corpus)
