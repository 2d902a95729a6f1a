# Zig includes the headers of macOS. This target is only compiled, not linked or run.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_INSTALL_NAME_TOOL true)
set(mka_toolchain macos)
set(mka_zig_options -target aarch64-macos)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
