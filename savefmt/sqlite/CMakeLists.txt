# A library of its own, so that a game which only saves does not link SQLite.
mka_add_library(sqlite COLD)
target_link_libraries(mka_sqlite PUBLIC mka_savefmt)
if(MKA_HAS_SQLITE)
  target_link_libraries(mka_sqlite PRIVATE SQLite3::SQLite3)
  target_compile_definitions(mka_sqlite PRIVATE MKA_HAS_SQLITE)
endif()
