#pragma once

#include <cstddef>
#include <memory>

namespace mka {

/// A fixed-size thread pool that includes the calling thread. Only one thread at a time may submit
/// work.
class Workers {
 public:
  static constexpr unsigned max_threads = 256;

  /// A `thread_count` of 0 means one thread per core. Threads start on first use. If there are more
  /// threads than cores, they rotate with one active per core, unless `oversubscribe` is set.
  /// Throws `ErrorKind::usage` if `thread_count` exceeds `max_threads`.
  explicit Workers(unsigned thread_count = 0, bool oversubscribe = false);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  unsigned get_thread_count() const;
  /// Returns the number of concurrent threads. Each starts on an equal, contiguous range of items.
  unsigned get_lane_count() const;

  /// Calls `work(item, worker)` for each `item` below `count`, where `worker < get_thread_count()`.
  /// Does not allocate. If calls throw, rethrows the exception of the lowest `item`.
  template <class Work>
  void for_each(std::size_t count, const Work& work) {
    run_job(count, &work, [](const void* state, std::size_t item, unsigned worker) {
      (*static_cast<const Work*>(state))(item, worker);
    });
  }

 private:
  using Task = void (*)(const void*, std::size_t, unsigned);
  void run_job(std::size_t count, const void* state, Task task);

  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace mka
