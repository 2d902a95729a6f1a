#pragma once

#include <cstdlib>
#include <mka/detail/platform/compiler.hpp>

// The platforms on which a worker process can instrument itself. Sanitizers intercept the C library
// and signals, and pad variables, so these features are disabled under them.

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
    __has_feature(memory_sanitizer)
#define MKA_SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MKA_SANITIZED
#endif

#if defined(MKA_LINUX) && defined(__GLIBC__)
#define MKA_GLIBC
#endif

#if defined(MKA_GLIBC) && defined(__LP64__) && !defined(MKA_SANITIZED)
#if defined(__x86_64__) || defined(__aarch64__)
#define MKA_READS_OWN_ELF
#endif
#if defined(__x86_64__)
#define MKA_SINGLE_STEPS
#endif
#endif
