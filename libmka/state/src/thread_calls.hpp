#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mka/detail/state/call_counts.hpp>
#include <vector>

namespace mka {

/// One thread's totals of `count_call`. Only that thread writes them, and any thread may read them.
///
/// They are never freed or reset, so a reader needs no lock, which a child of `fork` could inherit
/// in its locked state. A new thread continues the totals of one that has ended.
struct ThreadCalls {
  static constexpr std::size_t max_site_count = 65'536;

  struct alignas(64) Site {
    const char* file = nullptr;
    const char* function = nullptr;
    std::uint32_t line = 0;
    const ThreadCalls* owner = nullptr;
    /// By `step_index`. The low half is the count, and the high half is the sum of the hashes.
    std::array<std::atomic<std::uint64_t>, 2> totals = {};
    std::atomic<Site*> next = nullptr;  ///< In the order of their first calls.
    CallSite name = {};
  };

  /// Returns the calling thread's object.
  static ThreadCalls& get_current();
  /// Returns the newest object, from which `next` leads to all others.
  static const ThreadCalls* get_first();

  // Any thread may use these members.

  ThreadCalls* next = nullptr;
  std::size_t index = 0;  ///< The number of older objects.
  std::atomic<Site*> first_site = nullptr;
  /// The calls that are in no site, because there were too many sites or too little memory.
  std::atomic<std::uint32_t> dropped_call_count = 0;
  /// One for the thread while it runs, plus `game_count`.
  std::atomic<int> use_count = 1;
  /// The number of simulations that this thread was the last to create or step.
  std::atomic<int> game_count = 0;
  std::atomic<std::uint32_t> released_game_count = 0;  ///< How often `game_count` has decreased.

  // Only the thread uses these, but a cached site may read `step_index` as its thread ends.

  /// 1 within a step of a driven game, and otherwise 0.
  std::atomic<std::size_t> step_index = 0;
  std::vector<Site*> slots = std::vector<Site*>(256);  ///< A hash table with linear probing.
  std::size_t slot_mask = 255;
  std::size_t site_count = 0;
  Site* last_site = nullptr;
};

}  // namespace mka
