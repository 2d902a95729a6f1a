set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(mka_toolchain aarch64)
set(mka_target_triple aarch64-conda-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/gcc.cmake)
# This libstdc++ references the pthread functions weakly, so a static link omits them and std::thread
# throws. The program loads glibc from the compiler's sysroot instead.
set(mka_glibc ${mka_build_directory}/gcc/aarch64/${mka_target_triple}/sysroot/lib64)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc \
\"-Wl,--dynamic-linker=${mka_glibc}/ld-linux-aarch64.so.1,-rpath,${mka_glibc}\"")
