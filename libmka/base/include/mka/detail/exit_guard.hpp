#pragma once

#include <cstdint>
#include <functional>

namespace mka::detail {

/// Finalizes a resource exactly once: in `close`, or in `exit` on any thread, whichever is first.
///
/// Every use of the resource goes through `run`. Finalization rejects further calls and waits for
/// those in progress. A child of `fork` finds the guard closed and never runs the finalizer, since
/// the resource belongs to its parent.
///
/// This is a copyable handle to a slot that is never freed. It therefore stays usable after `exit`
/// has destroyed the static object that holds it, while another thread is still running.
class ExitGuard {
 public:
  enum class Reason : std::uint8_t { close, exit };
  /// Must not throw, or construct or close a guard. It may own the resource: only `close` destroys
  /// it.
  using Finalizer = std::function<void(Reason reason)>;
  struct Slot;

  /// A closed guard.
  ExitGuard() = default;
  /// `finalizer` must use no static object that is constructed after this, since `exit` destroys
  /// those first.
  explicit ExitGuard(Finalizer finalizer);

  /// Calls `work` and returns true, or returns false if the guard is closed.
  template <class Work>
  bool run(const Work& work) const {
    if (slot_ == nullptr) return false;
    const UseScope use(*slot_);
    if (!is_open()) return false;
    work();
    return true;
  }

  /// If the guard is open, runs the finalizer, destroys it and returns true. Must not be called
  /// from `run`.
  bool close() const;  // NOLINT(modernize-use-nodiscard)

 private:
  /// Counts one call of `run` for as long as it exists.
  class UseScope {
   public:
    explicit UseScope(Slot& used_slot);
    ~UseScope();
    UseScope(const UseScope&) = delete;
    UseScope& operator=(const UseScope&) = delete;

    /// Counts the calling thread's uses of `slot`.
    static int count_on_this_thread(const Slot& slot);

   private:
    Slot& slot_;
    const UseScope* outer_;
  };
  friend struct GuardRegistry;

  bool is_open() const;

  Slot* slot_ = nullptr;
  std::uint64_t id_ = 0;
};

}  // namespace mka::detail
