# Settings that all cross toolchains share. scripts/lib/cross.sh installs the compilers and the
# libraries under build/.
cmake_path(SET mka_build_directory NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build)
set(CMAKE_FIND_ROOT_PATH ${mka_build_directory}/libraries/${mka_toolchain})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
# So that the program runs without the target's system libraries.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
