# Enables the project's compiler warnings for `target`.
function(mka_enable_warnings target)
  target_compile_options(${target} PRIVATE ${MKA_WARNING_OPTIONS}
                         $<$<BOOL:${MKA_WARNINGS_AS_ERRORS}>:${MKA_WARNINGS_ARE_ERRORS}>)
  # Boost.Test's macros use __COUNTER__.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)
  # In a unity build GCC treats each source as a header, whose classes must not use types of the
  # anonymous namespace.
  if(MKA_UNITY)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# Most of a file's compile time goes to headers and templates, so a target is one translation unit.
# Names in anonymous namespaces must then differ within the target.
function(mka_enable_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MKA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(MINGW)
    target_compile_options(${target} PRIVATE -Wa,-mbig-obj)
  endif()
endfunction()

# Adds the library mka_NAME from the calling directory's src/ and include/. It sees only the headers
# of the libraries that it links, so the compiler enforces the layers. COLD selects -O1, which halves
# the compile time, for a library that has no hot code.
function(mka_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(mka_${name} STATIC ${sources})
  set_target_properties(mka_${name} PROPERTIES EXPORT_NAME ${name}_library
                                               POSITION_INDEPENDENT_CODE ON)
  mka_enable_unity_build(mka_${name})
  # GCC would otherwise inline no public function of position-independent code.
  target_compile_options(mka_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  if(WIN32)
    target_compile_definitions(mka_${name} PRIVATE NOMINMAX _CRT_SECURE_NO_WARNINGS
                                                   _CRT_NONSTDC_NO_WARNINGS)
  endif()
  if(name IN_LIST MKA_UNOPTIMISED)
    target_compile_options(mka_${name} PRIVATE ${MKA_NO_OPTIMISATION})
  elseif((ARGN STREQUAL "COLD" OR name IN_LIST MKA_LIGHTLY_OPTIMISED)
         AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(mka_${name} PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O1>)
  endif()
  target_compile_features(mka_${name} PUBLIC cxx_std_23)
  target_include_directories(mka_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
  target_link_libraries(mka_${name} PRIVATE $<BUILD_INTERFACE:mka_header_libraries>)
  mka_enable_warnings(mka_${name})
  if(MKA_INSTALL)
    install(TARGETS mka_${name} EXPORT mka-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/ TYPE INCLUDE PATTERN internal EXCLUDE)
  endif()
endfunction()

# Adds the public target mka::NAME, which links the remaining arguments. They are static libraries,
# so a program gets only the code that it uses.
function(mka_add_public_target name)
  add_library(mka_public_${name} INTERFACE)
  add_library(mka::${name} ALIAS mka_public_${name})
  set_target_properties(mka_public_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(mka_public_${name} INTERFACE ${ARGN})
  if(MKA_INSTALL)
    install(TARGETS mka_public_${name} EXPORT mka-targets)
  endif()
endfunction()

# The generated files that clang-tidy requires.
add_custom_target(mka_generated_headers)

# Generates NAME_generated.h from a FlatBuffers schema NAME.fbs, for one library's own use.
function(mka_generate_flatbuffers target schema)
  cmake_path(ABSOLUTE_PATH schema)
  cmake_path(GET schema STEM name)
  set(output_directory ${CMAKE_CURRENT_BINARY_DIR}/generated)
  add_custom_command(OUTPUT ${output_directory}/${name}_generated.h
                     COMMAND ${MKA_FLATC} --cpp ${ARGN} -o ${output_directory} ${schema}
                     DEPENDS ${schema} DEPENDS_EXPLICIT_ONLY VERBATIM)
  add_custom_target(${target}_${name}_header DEPENDS ${output_directory}/${name}_generated.h)
  add_dependencies(${target} ${target}_${name}_header)
  add_dependencies(mka_generated_headers ${target}_${name}_header)
  target_sources(${target} PRIVATE ${output_directory}/${name}_generated.h)
  target_include_directories(${target} SYSTEM PRIVATE ${output_directory})
endfunction()

# Links a benchmark or fuzzer with every library and the corpus games.
function(mka_link_all_libraries target)
  target_link_libraries(${target} PRIVATE mka_corpus mka::cli mka::zstd mka_header_libraries)
endfunction()
