mka_add_library(state)
target_link_libraries(mka_state PUBLIC mka_base)
set_property(SOURCE src/platform/build.cpp PROPERTY COMPILE_DEFINITIONS
             MKA_VERSION="${PROJECT_VERSION}")
set_property(SOURCE src/command_wire.cpp PROPERTY COMPILE_OPTIONS ${MKA_TRACE_COMPARISONS})

# xxHash picks its vector code by compiler options, so each instruction set gets a file. The compiler
# is asked what it builds for, as CMake's own variables describe the host on macOS.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(MKA_X86_DISPATCH
                        ${PROJECT_SOURCE_DIR}/libmka/base/include/mka/detail/platform/compiler.hpp
                        MKA_X86_TARGET)
if(MKA_X86_TARGET AND NOT MKA_STANDARD_ONLY)
  set_property(SOURCE src/platform/hash_avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE src/platform/hash_avx512.cpp PROPERTY COMPILE_OPTIONS -mavx512f)
endif()
file(GLOB hash_kernels src/platform/hash_*.cpp)
set_property(SOURCE ${hash_kernels} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
