include(${CMAKE_CURRENT_LIST_DIR}/LinkedLibraries.cmake)
if(MKA_MISSING)
  message(FATAL_ERROR "MKA needs these libraries, which were not found: ${MKA_MISSING}")
endif()

# Libraries that are used as headers only. Found by path, one copy serves every target platform,
# and a game that links the installed package needs none of them.
add_library(mka_header_libraries INTERFACE)
foreach(header IN ITEMS xxhash.h Random123/philox.h flatbuffers/flatbuffers.h CLI/CLI.hpp
                        nlohmann/json.hpp boost/version.hpp)
  string(REGEX MATCH "^[A-Za-z0-9]+" library ${header})
  string(TOUPPER ${library} library)
  find_path(MKA_${library}_INCLUDE ${header} REQUIRED)
  target_include_directories(mka_header_libraries SYSTEM INTERFACE ${MKA_${library}_INCLUDE})
endforeach()

find_program(MKA_FLATC flatc REQUIRED)
