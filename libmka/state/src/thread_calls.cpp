#include "thread_calls.hpp"

#include <memory>
#include <mka/detail/platform/compiler.hpp>
#include <mka/detail/state/call_counter.hpp>
#include <new>
#include <string_view>
#include <utility>

#include "platform/build_id.hpp"
#include "platform/thread_exit.hpp"

namespace mka {
namespace {

constexpr std::size_t max_site_name_bytes = 160;

constinit std::atomic<ThreadCalls*> first_thread_calls = nullptr;
constinit thread_local ThreadCalls* current_thread_calls = nullptr;

void release_thread_calls(void* calls) {
  if (current_thread_calls != calls) return;
  --std::exchange(current_thread_calls, nullptr)->use_count;
}

ThreadCalls& acquire_thread_calls() {
  for (ThreadCalls* calls = first_thread_calls; calls != nullptr; calls = calls->next) {
    if (int unused = 0; calls->use_count.compare_exchange_strong(unused, 1)) return *calls;
  }
  auto* const calls = new ThreadCalls;
  while (!first_thread_calls.compare_exchange_weak(calls->next, calls))
    calls->index = calls->next == nullptr ? 0 : calls->next->index + 1;
  return *calls;
}

/// Returns the slot that has the site, or else the empty one in which it belongs.
inline ThreadCalls::Site*& find_site_slot(ThreadCalls& calls, const char* file,
                                          const char* function, std::uint32_t line) {
  // The lines of one function take every fourth slot, and so never collide with their neighbours.
  const auto address = static_cast<std::size_t>(reinterpret_cast<std::uintptr_t>(function));
  for (std::size_t index = address + 4 * std::size_t{line};; ++index) {
    ThreadCalls::Site*& site = calls.slots[index & calls.slot_mask];
    if (site == nullptr || (site->line == line && site->function == function && site->file == file))
      return site;
  }
}

inline void add_to_site(const ThreadCalls& calls, ThreadCalls::Site& site, std::uint64_t value) {
  constexpr std::uint64_t multiplier = 0xbf58476d1ce4e5b9;
  value = ~value * multiplier;
  value = (value ^ value >> 32) * multiplier;
  std::atomic<std::uint64_t>& total = site.totals[calls.step_index.load(std::memory_order_relaxed)];
  total.store(total.load(std::memory_order_relaxed) + (value >> 32 << 32 | 1),
              std::memory_order_relaxed);
}

/// The texts are copied, since a library that holds them may be unloaded.
CallSite make_call_site(const char* file, const char* function, std::uint32_t line) {
  // The directories would expose paths of the machine that built the game.
  std::string_view path = file == nullptr ? "" : file;
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return {
      std::string(path.empty() ? "?" : path.substr(0, max_site_name_bytes)),
      normalize_function_name(function == nullptr ? "" : function).substr(0, max_site_name_bytes),
      line, hash_build_id(file)};
}

ThreadCalls::Site& create_site(ThreadCalls& calls, const char* file, const char* function,
                               std::uint32_t line) {
  // A sparse table keeps most look-ups to one probe.
  if (8 * calls.site_count >= calls.slots.size()) {
    calls.slots = std::vector<ThreadCalls::Site*>(2 * calls.slots.size());
    calls.slot_mask = calls.slots.size() - 1;
    for (ThreadCalls::Site* site = calls.first_site; site != nullptr; site = site->next)
      find_site_slot(calls, site->file, site->function, site->line) = site;
  }
  auto* const site = new ThreadCalls::Site{.file = file,
                                           .function = function,
                                           .line = line,
                                           .owner = &calls,
                                           .name = make_call_site(file, function, line)};
  find_site_slot(calls, file, function, line) = site;
  (calls.last_site == nullptr ? calls.first_site : calls.last_site->next) = site;
  calls.last_site = site;
  ++calls.site_count;
  return *site;
}

/// Stores the site in `cache`, unless that is null.
MKA_NOINLINE void add_uncached_call(void** cache, std::uint64_t value, const char* file,
                                    const char* function, std::uint32_t line) noexcept try {
  if (detail::enabled_call_counter_count.load(std::memory_order_relaxed) == 0) return;
  ThreadCalls& calls = ThreadCalls::get_current();
  ThreadCalls::Site* site = find_site_slot(calls, file, function, line);
  if (site == nullptr && calls.site_count < ThreadCalls::max_site_count)
    site = &create_site(calls, file, function, line);
  if (cache != nullptr) *cache = site;
  site == nullptr ? void(++calls.dropped_call_count) : add_to_site(calls, *site, value);
} catch (const std::bad_alloc&) {
  if (current_thread_calls != nullptr) ++current_thread_calls->dropped_call_count;
}

}  // namespace

ThreadCalls& ThreadCalls::get_current() {
  if (current_thread_calls == nullptr) {
    current_thread_calls = &acquire_thread_calls();
    set_thread_exit_handler(release_thread_calls, current_thread_calls);
  }
  return *current_thread_calls;
}

const ThreadCalls* ThreadCalls::get_first() { return first_thread_calls; }

void detail::add_call(const char* file, const char* function, std::uint32_t line,
                      std::uint64_t value) noexcept {
  if (ThreadCalls* const calls = current_thread_calls) {
    if (ThreadCalls::Site* const site = find_site_slot(*calls, file, function, line))
      return add_to_site(*calls, *site, value);
  }
  add_uncached_call(nullptr, value, file, function, line);
}

void detail::add_cached_call(void** cache, std::uint64_t value, const char* file,
                             const char* function, std::uint32_t line) noexcept {
  if (cache == nullptr || *cache == nullptr) [[unlikely]]
    return add_uncached_call(cache, value, file, function, line);
  auto& site = *static_cast<ThreadCalls::Site*>(*cache);
  add_to_site(*site.owner, site, value);
}

}  // namespace mka
