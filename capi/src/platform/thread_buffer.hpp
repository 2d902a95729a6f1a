#pragma once

#include <cstddef>

namespace mka::capi {

/// Replaces the calling thread's buffer with one of `size` bytes, and returns it. It is freed when
/// the thread ends but, unlike a `thread_local` object, not before the handlers of `exit` run.
char* reallocate_thread_buffer(std::size_t size);

}  // namespace mka::capi
