mka_add_library(cli COLD)
target_link_libraries(mka_cli PUBLIC mka_diff_tools PRIVATE mka_sqlite)
if(MKA_HAS_VIEW)
  target_link_libraries(mka_cli PRIVATE mka_view)
  target_compile_definitions(mka_cli PRIVATE MKA_HAS_VIEW)
endif()

# The parser runs once per process, and is the slowest file to compile with optimisation.
set_property(SOURCE src/frame/parser.cpp PROPERTY COMPILE_OPTIONS ${MKA_NO_OPTIMISATION})
