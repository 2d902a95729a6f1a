# The options that MKA requires, in this compiler's syntax. clang-cl uses MSVC's syntax, but ignores
# -ffp-contract=off unless it is passed through, and reads -Wall as -Weverything.
#
#   MKA_FLOAT_OPTIONS    make floats reproducible: no fused multiply-add, and no x87
#   MKA_LANGUAGE_OPTIONS make the compiler read the headers as standard C++
#   MKA_MOD_OPTIONS      for the C code that is generated from mods
if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC" OR CMAKE_CXX_COMPILER_FRONTEND_VARIANT STREQUAL "MSVC")
  # From Visual Studio 2022 on, /fp:precise doesn't contract.
  set(MKA_FLOAT_OPTIONS /fp:precise)
  set(MKA_LANGUAGE_OPTIONS /utf-8 /permissive- /bigobj)
  set(MKA_MOD_OPTIONS /w)
  set(MKA_WARNING_OPTIONS /W3)
  set(MKA_WARNINGS_ARE_ERRORS /WX)
  set(MKA_NO_OPTIMISATION /Od)
  set(MKA_CONTRACT_FLOATS /fp:contract)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # It would warn that this overrides a part of /fp:precise, which is the purpose.
    list(APPEND MKA_FLOAT_OPTIONS /clang:-ffp-contract=off -Wno-overriding-option)
    set(MKA_CONTRACT_FLOATS /clang:-ffp-contract=fast)
  endif()
else()
  set(MKA_FLOAT_OPTIONS -ffp-contract=off)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_SYSTEM_PROCESSOR MATCHES "86")
    list(APPEND MKA_FLOAT_OPTIONS -msse2 -mfpmath=sse)
  endif()
  set(MKA_LANGUAGE_OPTIONS "")
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC assumes which registers an inline function preserves, but the linker may pick another copy.
    set(MKA_LANGUAGE_OPTIONS -fno-ipa-ra)
  endif()
  set(MKA_MOD_OPTIONS -O3 -w -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
                      -fno-strict-aliasing)
  set(MKA_WARNING_OPTIONS -Wall -Wextra -Wpedantic -Wshadow)
  set(MKA_WARNINGS_ARE_ERRORS -Werror)
  set(MKA_NO_OPTIMISATION -O0)
  if(MINGW)
    # Each function that isn't inlined gets a section, and its linker takes minutes over that many.
    set(MKA_NO_OPTIMISATION -O1)
  endif()
  set(MKA_CONTRACT_FLOATS -ffp-contract=fast)
endif()
