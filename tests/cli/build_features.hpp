#pragma once

// The features that this build must have. They are not queried from the product, which would also
// report a broken feature as unsupported.

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define MKA_TEST_SANITIZED
#endif
#endif

namespace mka::test {

#if defined(MKA_TEST_SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

#if defined(__gnu_linux__) && defined(__x86_64__)
inline constexpr bool is_x86_64_linux = true;
#else
inline constexpr bool is_x86_64_linux = false;
#endif

/// The audit's hooks, hints and forced overlaps must all work here.
inline constexpr bool is_reference_build = is_x86_64_linux && !is_sanitized;

}  // namespace mka::test
