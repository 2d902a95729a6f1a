#include "platform/hash_bodies.hpp"

namespace mka {

const HashKernels avx2_hash_kernels{hash_xxh3, xor_words, sum_lanes};

}  // namespace mka
