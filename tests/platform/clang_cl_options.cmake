# Shows that clang-cl obeys the float options that MKA gives it. No header of MSVC's is needed.
# Variables: CLANG and ROOT (the source directory).
set(CMAKE_CXX_COMPILER_ID Clang)
set(CMAKE_CXX_COMPILER_FRONTEND_VARIANT MSVC)
include(${ROOT}/cmake/public/Compiler.cmake)
file(WRITE multiply_add.cpp "double f(double a, double b, double c) { return a * b + c; }\n")

function(compile result)
  execute_process(COMMAND ${CLANG} --driver-mode=cl --target=x86_64-pc-windows-msvc /O2 /arch:AVX2
                          ${MKA_LANGUAGE_OPTIONS} ${MKA_WARNING_OPTIONS} ${MKA_WARNINGS_ARE_ERRORS}
                          -Werror=unknown-argument ${ARGN} /c /Famultiply_add.asm multiply_add.cpp
                  COMMAND_ERROR_IS_FATAL ANY)
  file(READ multiply_add.asm code)
  set(${result} "${code}" PARENT_SCOPE)
endfunction()

compile(unguarded)
compile(guarded ${MKA_FLOAT_OPTIONS})
if(NOT unguarded MATCHES "vfmadd")
  message(FATAL_ERROR "clang-cl doesn't fuse even by default, so this test shows nothing.")
elseif(guarded MATCHES "vfmadd")
  message(FATAL_ERROR "clang-cl fuses in spite of ${MKA_FLOAT_OPTIONS}.")
endif()
