#pragma once

#include <atomic>

// The compiler extensions that the libraries use. Only files in a directory named `platform` may
// use an extension or call the operating system. `MKA_STANDARD_ONLY` selects every fallback, so
// that any compiler can test the code that MSVC compiles.

#if (defined(__GNUC__) || defined(__clang__)) && !defined(MKA_STANDARD_ONLY)
#define MKA_GNU
#endif

#if defined(__linux__) && !defined(MKA_STANDARD_ONLY)
#define MKA_LINUX
#endif

// GCC for Windows misaligns wide vectors on the stack, so it uses only the baseline.
#if defined(MKA_GNU) && defined(__x86_64__) && !defined(_WIN32)
#define MKA_X86_DISPATCH
#endif

#ifdef MKA_GNU
/// Prevents inlining, so that the function is not duplicated for each instruction set.
#define MKA_NOINLINE [[gnu::noinline]]
#define MKA_FLATTEN [[gnu::flatten]]
#define MKA_TARGET(features) [[gnu::target(features)]]
#define MKA_UNROLL _Pragma("GCC unroll 4")
#else
#ifdef _MSC_VER
#define MKA_NOINLINE __declspec(noinline)
#else
#define MKA_NOINLINE
#endif
#define MKA_FLATTEN
#define MKA_UNROLL
#endif

#define MKA_QUOTE(text) #text
#define MKA_DOTTED(major, minor) MKA_QUOTE(major) "." MKA_QUOTE(minor)
#define MKA_NUMBER(number) MKA_QUOTE(number)
/// The name and version of the compiler of the translation unit that expands it.
#if defined(__clang__)
#define MKA_COMPILER "clang " MKA_DOTTED(__clang_major__, __clang_minor__)
#elif defined(__GNUC__)
#define MKA_COMPILER "gcc " MKA_DOTTED(__GNUC__, __GNUC_MINOR__)
#elif defined(_MSC_VER)
#define MKA_COMPILER "msvc " MKA_NUMBER(_MSC_VER)
#else
#define MKA_COMPILER "another compiler"
#endif

namespace mka::detail {

/// Prefetches the cache line at `address`, which need not be valid.
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef MKA_GNU
  __builtin_prefetch(address);
#endif
}

/// Tells the processor that this thread is waiting in a loop.
inline void spin_pause() {
#if defined(MKA_GNU) && (defined(__x86_64__) || defined(__i386__))
  __builtin_ia32_pause();
#endif
}

/// Atomically sets `bits` in `word`. Skips the write if they are already set, to avoid cache line
/// contention.
template <class Word>
void set_shared_bits(Word& word, Word bits) {
#ifdef MKA_GNU
  // Xcode 15 has no std::atomic_ref.
  if ((__atomic_load_n(&word, __ATOMIC_RELAXED) & bits) != bits) {
    __atomic_fetch_or(&word, bits, __ATOMIC_RELAXED);
  }
#else
  const std::atomic_ref<Word> shared(word);
  if ((shared.load(std::memory_order_relaxed) & bits) != bits) {
    shared.fetch_or(bits, std::memory_order_relaxed);
  }
#endif
}

}  // namespace mka::detail
