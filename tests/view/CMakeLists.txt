# The page's own tests, *.test.mjs, need a browser. scripts/browser runs them.
if(MKA_HAS_VIEW)
  mka_test_suite(view mka::view mka_corpus)
  target_include_directories(view_tests PRIVATE ${PROJECT_SOURCE_DIR}/view/src)

  add_executable(view_label EXCLUDE_FROM_ALL tools/label.cpp)
  target_link_libraries(view_label PRIVATE mka::savefmt)
  mka_enable_warnings(view_label)
endif()
