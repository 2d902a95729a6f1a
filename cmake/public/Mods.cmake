set(MKA_MODC "" CACHE FILEPATH "An mka-modc that runs on this machine, for builds without wabt")

# mka_compile_mods(TARGET DIRECTORY...)
#
# Compiles mods into a program or shared library, so that they run at full speed where there is no
# C compiler or no wabt. Each directory is a mod or contains mods. The program still reads them from
# their directories, and uses the compiled code for those whose content is unchanged.
function(mka_compile_mods target)
  get_target_property(type ${target} TYPE)
  if(NOT ARGN OR NOT type MATCHES "EXECUTABLE|SHARED|MODULE")
    message(FATAL_ERROR "Usage: mka_compile_mods(TARGET DIRECTORY...), where TARGET is a program or "
                        "a shared library. A linker would omit the mods from a static library.")
  endif()
  if(MKA_MODC)
    set(tool ${MKA_MODC})
  elseif(TARGET mka::modc AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
    set(tool mka::modc)
  else()
    message(FATAL_ERROR "This build has no mka-modc. Build one for this machine, with wabt, and "
                        "set MKA_MODC to its path.")
  endif()

  set(directories "")
  set(files "")
  foreach(directory IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH directory NORMALIZE)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${directory}/mod.json ${directory}/*.wasm ${directory}/*.wat)
    list(APPEND directories ${directory})
    list(APPEND files ${found})
  endforeach()

  string(MD5 suffix "${directories}")
  string(SUBSTRING ${suffix} 0 6 suffix)
  set(name ${target}_mods_${suffix})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${source} COMMAND ${tool} ${source} ${directories}
                     DEPENDS ${tool} ${files} COMMENT "Translating mods for ${target}" VERBATIM)
  add_library(${name} OBJECT ${source})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(${name} PRIVATE mka::engine)
  include(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Compiler.cmake)
  target_compile_options(${name} PRIVATE ${MKA_MOD_OPTIONS})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()
