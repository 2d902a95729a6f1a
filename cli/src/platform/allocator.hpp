#pragma once

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace mka::cli {

/// Makes glibc allocate blocks of 1 MiB or more with mmap, so that freeing them releases the
/// memory.
inline void enable_large_block_release() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
#endif
}

}  // namespace mka::cli
