#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <mka/detail/exit_guard.hpp>
#include <mka/internal/process_events.hpp>
#include <mutex>
#include <new>
#include <thread>
#include <utility>
#include <vector>

namespace mka::detail {

struct ExitGuard::Slot {
  /// The id of the guard that may use the slot, or 0. `run` increments `use_count` and then reads
  /// this; finalization clears this and then reads `use_count`. One of them sees the other.
  std::atomic<std::uint64_t> open_id = 0;
  std::atomic<int> use_count = 0;
  Finalizer finalizer;
};

struct GuardRegistry {
  /// The thread inside `run` may be waiting for the thread that called `exit`. After this timeout,
  /// `exit` proceeds without the finalizer.
  static constexpr std::chrono::seconds exit_timeout{10};

  /// Never destroyed, since a game's own exit handler may close a guard last of all.
  static GuardRegistry& get_instance() {
    static GuardRegistry* const registry = [] {
      auto* const created = new GuardRegistry;
      add_fork_handlers([] { get_instance().mutex.lock(); }, [] { get_instance().mutex.unlock(); },
                        [] { get_instance().abandon_slots(); });
      return created;
    }();
    return *registry;
  }

  /// Runs in a child of `fork`, with `mutex` locked. The finalizers stay allocated and reachable.
  void abandon_slots() {
    for (ExitGuard::Slot& slot : slots) slot.open_id = 0;
    mutex.unlock();
  }

  /// Returns whether all other threads have left `run` before `deadline`.
  static bool wait_for_users(const ExitGuard::Slot& slot,
                             std::chrono::steady_clock::time_point deadline) {
    while (slot.use_count > ExitGuard::UseScope::count_on_this_thread(slot)) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
  }

  static void finalize_all() {
    GuardRegistry& registry = get_instance();
    const DeferredSignals deferred_signals;
    const std::scoped_lock lock(registry.mutex);
    for (ExitGuard::Slot& slot : registry.slots) {
      if (slot.open_id.exchange(0) == 0) continue;
      if (wait_for_users(slot, std::chrono::steady_clock::now() + exit_timeout))
        slot.finalizer(ExitGuard::Reason::exit);
    }
  }

  /// Held while a finalizer runs, so that `exit` waits for a `close` in progress and vice versa.
  std::mutex mutex;
  std::deque<ExitGuard::Slot> slots;
  std::vector<ExitGuard::Slot*> free_slots;
  std::uint64_t last_id = 0;
};

namespace {

thread_local const void* innermost_guard_use = nullptr;

}  // namespace

ExitGuard::ExitGuard(Finalizer finalizer) {
  GuardRegistry& registry = GuardRegistry::get_instance();
  // Handlers and static destructors run newest first, so each guard registers a handler of its own.
  if (std::atexit(GuardRegistry::finalize_all) != 0) throw std::bad_alloc();
  const DeferredSignals deferred_signals;
  const std::scoped_lock lock(registry.mutex);
  if (registry.free_slots.empty()) registry.free_slots.push_back(&registry.slots.emplace_back());
  slot_ = registry.free_slots.back();
  registry.free_slots.pop_back();
  slot_->finalizer = std::move(finalizer);
  slot_->open_id = id_ = ++registry.last_id;
}

bool ExitGuard::close() const {
  if (slot_ == nullptr) return false;
  GuardRegistry& registry = GuardRegistry::get_instance();
  const DeferredSignals deferred_signals;
  Finalizer finalizer;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(registry.mutex);
  if (!is_open()) return false;
  slot_->open_id = 0;
  // `exit` gets here through the destructor of a static object.
  const auto deadline = std::chrono::steady_clock::now() + GuardRegistry::exit_timeout;
  if (!GuardRegistry::wait_for_users(*slot_, deadline)) return false;
  finalizer = std::exchange(slot_->finalizer, nullptr);
  finalizer(Reason::close);
  registry.free_slots.push_back(slot_);
  return true;
}

bool ExitGuard::is_open() const { return slot_->open_id == id_; }

ExitGuard::UseScope::UseScope(Slot& used_slot)
    : slot_(used_slot),
      outer_(static_cast<const UseScope*>(std::exchange(innermost_guard_use, this))) {
  ++slot_.use_count;
}

ExitGuard::UseScope::~UseScope() {
  --slot_.use_count;
  innermost_guard_use = outer_;
}

int ExitGuard::UseScope::count_on_this_thread(const Slot& slot) {
  int use_count = 0;
  for (const auto* use = static_cast<const UseScope*>(innermost_guard_use); use != nullptr;
       use = use->outer_) {
    if (&use->slot_ == &slot) ++use_count;
  }
  return use_count;
}

}  // namespace mka::detail
