mka_add_library(base)
target_link_libraries(mka_base PUBLIC Threads::Threads)
target_compile_definitions(mka_base PRIVATE _FILE_OFFSET_BITS=64)

# Games inherit these.
target_compile_options(mka_base PUBLIC ${MKA_FLOAT_OPTIONS} ${MKA_LANGUAGE_OPTIONS})
if(LINUX)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(__GLIBC__ features.h MKA_HAS_GLIBC)
  if(NOT MKA_HAS_GLIBC)
    # musl reads the stack size of new threads from the program's header. Its default of 128 KiB is
    # less than the 384 KiB that a mod may use. 8 MiB is the usual size with glibc.
    target_link_options(mka_base INTERFACE LINKER:-z,stack-size=8388608)
  endif()
endif()
if(MKA_STANDARD_ONLY)
  target_compile_definitions(mka_base PUBLIC MKA_STANDARD_ONLY)
endif()
