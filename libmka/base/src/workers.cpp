#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mka/detail/platform/compiler.hpp>
#include <mka/error.hpp>
#include <mka/internal/cores.hpp>
#include <mka/internal/platform/float_mode.hpp>
#include <mka/internal/process_events.hpp>
#include <mka/internal/signal_stack.hpp>
#include <mka/workers.hpp>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace mka {
namespace {

// Waking a thread costs about as much as a small stage, so a worker spins this long for a new job.
constexpr std::chrono::microseconds spin_duration{200};
constexpr unsigned max_jobs_per_wakeup = 256;

unsigned get_default_thread_count() {
  return std::min(detail::count_usable_cores(), Workers::max_threads);
}

/// Pauses for one iteration of a spin loop, and yields the core every 256 iterations.
void spin_once(unsigned& spin_count) {
  if (++spin_count % 256 == 0) std::this_thread::yield();
  detail::spin_pause();
}

}  // namespace

/// Each job's index range is partitioned into one lane per worker slot. A thread drains its own
/// lane first, for cache affinity across steps, and then steals from the others. The caller has
/// slot 0.
class Workers::Pool {
 public:
  Pool(unsigned thread_count, bool oversubscribe)
      : lanes_(oversubscribe ? thread_count
                             : std::min(thread_count, std::max(get_default_thread_count(), 2U))),
        thread_count_(thread_count) {
    for (unsigned slot = get_lane_count(); slot-- > 1;) free_slots_.push_back(slot);
  }

  ~Pool() {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    wake_.notify_all();
  }

  /// Links the pools that cannot be destroyed, so that leak checkers find them reachable.
  Pool* next_abandoned = nullptr;

  bool is_inherited() const { return fork_generation_ != detail::get_fork_generation(); }
  unsigned get_thread_count() const { return thread_count_; }
  unsigned get_lane_count() const { return static_cast<unsigned>(lanes_.size()); }

  void run_job(std::size_t count, const void* state, Task task) {
    while (worker_threads_.size() + 1 < thread_count_) {
      worker_threads_.emplace_back(&Pool::run_worker, this,
                                   static_cast<unsigned>(worker_threads_.size()) + 1,
                                   detail::SignalStack::allocate());
    }
    job_ = {count, state, task};
    done_count_.store(0, std::memory_order_relaxed);
    for (unsigned lane = 0; lane < get_lane_count(); ++lane) {
      const auto items =
          static_cast<std::ptrdiff_t>(get_lane_start(lane + 1) - get_lane_start(lane));
      lanes_[lane].unclaimed_count.store(items, std::memory_order_release);
    }
    job_count_.fetch_add(1, std::memory_order_release);
    wake_threads(static_cast<unsigned>(std::min<std::size_t>(get_lane_count(), count) - 1));
    drain_lanes(0, 0);
    // Waits for items and not for threads, so a sleeping or descheduled worker causes no delay.
    for (unsigned spin_count = 0; done_count_.load(std::memory_order_acquire) < count;)
      spin_once(spin_count);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void wake_threads(unsigned target_count) {
    while (active_thread_count_.load(std::memory_order_relaxed) < target_count) {
      {
        const std::scoped_lock lock(mutex_);
        ++active_thread_count_;
        ++pending_wakeups_;
      }
      wake_.notify_one();
    }
  }

  std::size_t get_lane_start(unsigned lane) const {
    return static_cast<std::size_t>(std::uint64_t{job_.count} * lane / get_lane_count());
  }

  void run_item(std::size_t item, unsigned worker) {
    try {
      job_.task(job_.state, item, worker);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_ || item < failed_item_) {
        failure_ = std::current_exception();
        failed_item_ = item;
      }
    }
  }

  void drain_lanes(unsigned slot, unsigned worker) {
    std::size_t finished_count = 0;
    for (unsigned offset = 0; offset < get_lane_count(); ++offset) {
      const unsigned lane = (slot + offset) % get_lane_count();
      auto& unclaimed_count = lanes_[lane].unclaimed_count;
      // A job cannot finish while a claimed item is outstanding, so `job_` is safe to read.
      for (std::ptrdiff_t remaining = 0;
           (remaining = unclaimed_count.fetch_sub(1, std::memory_order_acquire)) > 0;
           ++finished_count) {
        run_item(get_lane_start(lane + 1) - static_cast<std::size_t>(remaining), worker);
      }
    }
    if (finished_count > 0) done_count_.fetch_add(finished_count, std::memory_order_release);
  }

  bool wait_for_next_job(unsigned last) const {
    const auto deadline = std::chrono::steady_clock::now() + spin_duration;
    for (unsigned spin_count = 0; job_count_.load(std::memory_order_relaxed) == last;
         spin_once(spin_count)) {
      if (spin_count % 64 == 63 && std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
  }

  void run_worker(unsigned worker, detail::SignalStack::Memory stack) {
    const detail::SignalStack signal_stack(std::move(stack));
    const DefaultFloatMode float_mode;
    const bool is_rotating = get_lane_count() < thread_count_;
    std::unique_lock lock(mutex_);
    while (true) {
      wake_.wait(lock, [this] { return pending_wakeups_ > 0 || is_closing_; });
      if (is_closing_) return;
      --pending_wakeups_;
      const unsigned slot = free_slots_.back();
      free_slots_.pop_back();
      lock.unlock();
      for (unsigned job_count = 0; !is_rotating || job_count < max_jobs_per_wakeup; ++job_count) {
        const unsigned job = job_count_.load(std::memory_order_acquire);
        drain_lanes(slot, worker);
        if (!wait_for_next_job(job)) break;
      }
      lock.lock();
      free_slots_.push_back(slot);
      --active_thread_count_;
    }
  }

  struct alignas(64) Lane {
    std::atomic<std::ptrdiff_t> unclaimed_count = 0;
  };

  struct Job {
    std::size_t count = 0;
    const void* state = nullptr;
    Task task = nullptr;
  };

  alignas(64) std::atomic<std::size_t> done_count_ = 0;
  alignas(64) std::atomic<unsigned> job_count_ = 0;
  Job job_;
  std::vector<Lane> lanes_;
  unsigned thread_count_;
  unsigned fork_generation_ = detail::get_fork_generation();

  alignas(64) std::atomic<unsigned> active_thread_count_ = 0;  // Awake or being woken.
  std::vector<unsigned> free_slots_;
  unsigned pending_wakeups_ = 0;
  bool is_closing_ = false;
  std::exception_ptr failure_;
  std::size_t failed_item_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::jthread> worker_threads_;  // Last, so that they are joined first.
};

Workers::Workers(unsigned thread_count, bool oversubscribe) {
  if (thread_count > max_threads) {
    throw Error(ErrorKind::usage,
                "thread count " + std::to_string(thread_count) + " exceeds the limit",
                "Use at most " + std::to_string(max_threads));
  }
  pool_ = std::make_unique<Pool>(thread_count == 0 ? get_default_thread_count() : thread_count,
                                 oversubscribe);
}

Workers::~Workers() {
  if (!pool_->is_inherited()) return;
  // A child of `fork` has none of the threads, and would wait for them for ever.
  static std::atomic<Pool*> abandoned_pools = nullptr;
  Pool* const pool = pool_.release();
  pool->next_abandoned = abandoned_pools.exchange(pool);
}

unsigned Workers::get_thread_count() const { return pool_->get_thread_count(); }

unsigned Workers::get_lane_count() const { return pool_->get_lane_count(); }

void Workers::run_job(std::size_t count, const void* state, Task task) {
  if (count > 1 && get_thread_count() > 1) return pool_->run_job(count, state, task);
  for (std::size_t item = 0; item < count; ++item) task(state, item, 0);
}

}  // namespace mka
