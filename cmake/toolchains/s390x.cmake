set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR s390x)
set(CMAKE_C_COMPILER s390x-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER s390x-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-s390x)
# GCC 12 sees too long a read in the way that it compares vectors of numbers on big-endian machines.
set(CMAKE_CXX_FLAGS_INIT -Wno-stringop-overread)
set(mka_toolchain s390x)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
