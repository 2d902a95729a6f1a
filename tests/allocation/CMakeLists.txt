# A program of its own, as it replaces operator new. TSan, unlike ASan, doesn't allow that.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  mka_test_suite(allocation mka_corpus)
endif()
