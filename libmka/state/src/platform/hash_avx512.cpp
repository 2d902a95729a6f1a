// GCC 12 mistakes the deliberately undefined operands in its own AVX-512 intrinsics for a fault.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include "platform/hash_bodies.hpp"

namespace mka {

const HashKernels avx512_hash_kernels{xxh3, xor_words, sum_lanes};

}  // namespace mka
