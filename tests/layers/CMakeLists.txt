add_test(NAME installed_headers
         COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_headers.cmake)

add_executable(live-only live_only.cpp)
target_link_libraries(live-only PRIVATE mka::live)
target_compile_options(live-only PRIVATE ${MKA_NO_OPTIMISATION})
mka_enable_warnings(live-only)

# One symbol each of the ELF patcher, the debugger driver, the HTTP server and SQLite.
set(tool_symbols redirect_imports run_interactive_debugger)
if(MKA_HAS_VIEW)
  list(APPEND tool_symbols httplib::)
endif()
if(MKA_HAS_SQLITE)
  list(APPEND tool_symbols sqlite3_)
endif()

# Adds the test symbols_of_PROGRAM: `program` has every symbol of `required` and none of `forbidden`.
function(add_symbol_test program required forbidden)
  add_test(NAME symbols_of_${program}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DPROGRAM=$<TARGET_FILE:${program}>
                   "-DREQUIRED=${required}" "-DFORBIDDEN=${forbidden}"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  add_dependencies(test_programs ${program})
endfunction()

# The positive control: it fails if a symbol of `tool_symbols` is renamed.
add_symbol_test(mka "${tool_symbols}" "")
add_symbol_test(watched mka::Watch "${tool_symbols}")
add_symbol_test(live-only "mka::LiveSession;mka::write_ticket;mka::facts" "${tool_symbols}")
