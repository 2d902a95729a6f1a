# Clang with libc++.
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
# Debian 12's shared libc++ is older than these headers. Its static one matches them.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -static-libstdc++")
cmake_path(SET CMAKE_PREFIX_PATH NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/libraries/clang)
