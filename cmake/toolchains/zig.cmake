# Zig's Clang and libc++, for the target that mka_zig_options selects.
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
set(mka_zig ${mka_build_directory}/zig/bin/zig)
set(CMAKE_C_COMPILER ${mka_zig} cc ${mka_zig_options})
set(CMAKE_CXX_COMPILER ${mka_zig} c++ ${mka_zig_options})
foreach(mka_language IN ITEMS ASM C CXX)
  # By default Zig enables UBSan at -O0 and emits debug information. Unlike -g0, -s also omits that
  # of the libc and libc++ that Zig compiles on the first link.
  set(CMAKE_${mka_language}_FLAGS_INIT "-s -fno-sanitize=undefined")
  # CMake would select any llvm-ar that the host has.
  set(CMAKE_${mka_language}_ARCHIVE_CREATE "\"${mka_zig}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${mka_language}_ARCHIVE_FINISH "")
endforeach()
# Zig's linker driver rejects --dependency-file.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
