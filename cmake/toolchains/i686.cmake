set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR i686)
set(mka_toolchain i686)
# Zig's default CPU has SSE2. With x87 as the default, the matrix tests MKA_FLOAT_OPTIONS.
set(mka_zig_options -target x86-linux-musl -mcpu=i686)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
