mka_add_library(view COLD)
target_link_libraries(mka_view PUBLIC mka_diff_tools PRIVATE mka::httplib)

file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${embedded}
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUTPUT=${embedded}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
                   DEPENDS ${page} Embed.cmake VERBATIM)
target_sources(mka_view PRIVATE ${embedded})
