#include <mka.h>

#include <atomic>
#include <mka/detail/state/call_counter.hpp>

static_assert(sizeof(std::atomic<int>) == sizeof(int) && std::atomic<int>::is_always_lock_free);

const void* const mka_call_counter_count = &mka::detail::enabled_call_counter_count;

void mka_count_call(void** cache, uint64_t value, const char* file, const char* function,
                    unsigned line) {
  mka::detail::add_cached_call(cache, value, file, function, line);
}
