# conda-forge's GCC for mka_target_triple.
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
set(CMAKE_C_COMPILER ${mka_build_directory}/gcc/${mka_toolchain}/bin/${mka_target_triple}-gcc)
set(CMAKE_CXX_COMPILER ${mka_build_directory}/gcc/${mka_toolchain}/bin/${mka_target_triple}-g++)
# GCC 15 reports false positives inside std::optional. The native GCC build keeps this warning.
set(CMAKE_CXX_FLAGS_INIT -Wno-maybe-uninitialized)
