file(GLOB sources CONFIGURE_DEPENDS src/*.cpp src/platform/*.cpp)
add_library(mka_c SHARED ${sources})
add_library(mka::c ALIAS mka_c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(mka_c PROPERTIES OUTPUT_NAME mka EXPORT_NAME c VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LINK_DEPENDS ${exports})
target_include_directories(mka_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(mka_c PRIVATE mka_attach mka_cli)
target_link_options(mka_c PRIVATE LINKER:--version-script=${exports})
target_include_directories(mka_c PRIVATE src)
mka_enable_unity_build(mka_c)
mka_enable_warnings(mka_c)

# C games inherit the flags that make floats agree everywhere, as C++ games do.
target_compile_options(mka_c INTERFACE ${MKA_FLOAT_OPTIONS})

if(NOT MKA_INSTALL AND NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(mka_c PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(MKA_INSTALL)
  install(TARGETS mka_c EXPORT mka-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/mka.h TYPE INCLUDE)

  # Every path in mka.pc starts from the file's own directory, so that an installation may be moved.
  file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  list(JOIN MKA_FLOAT_OPTIONS " " pc_float_options)
  configure_file(mka.pc.in mka.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mka.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

# Compiles `target` as strict C `standard`. The tests use C99, the oldest that mka.h supports.
function(mka_c_program target standard)
  set_target_properties(${target} PROPERTIES C_STANDARD ${standard} C_EXTENSIONS OFF)
  # A sanitized library needs the sanitizer's C++ runtime in the program.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()
