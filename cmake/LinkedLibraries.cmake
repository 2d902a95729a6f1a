# Finds the libraries that a program links with MKA. The installed package includes this file, and
# must not fail a project for which MKA is optional, so it only lists missing ones in MKA_MISSING.
set(MKA_MISSING "")
function(mka_find_linked_package package)
  # Debian's wabt asks for policies that CMake has deprecated.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    set(MKA_MISSING ${MKA_MISSING} ${package} PARENT_SCOPE)
  endif()
endfunction()
foreach(mka_package IN ITEMS Threads ${MKA_EXTRA_PACKAGES})
  mka_find_linked_package(${mka_package})
endforeach()

# Zstandard's own CMake package is missing on some systems, and names its targets in three ways.
if(NOT TARGET mka::zstd)
  find_path(MKA_ZSTD_INCLUDE zstd.h)
  find_library(MKA_ZSTD_LIBRARY zstd)
  if(MKA_ZSTD_INCLUDE AND MKA_ZSTD_LIBRARY)
    add_library(mka::zstd UNKNOWN IMPORTED)
    set_target_properties(mka::zstd PROPERTIES IMPORTED_LOCATION ${MKA_ZSTD_LIBRARY}
                                               INTERFACE_INCLUDE_DIRECTORIES ${MKA_ZSTD_INCLUDE})
  else()
    list(APPEND MKA_MISSING Zstandard)
  endif()
endif()
list(JOIN MKA_MISSING ", " MKA_MISSING)
