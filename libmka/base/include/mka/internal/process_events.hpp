#pragma once

#include <array>
#include <cstddef>

// Forks and signals of the current process. On Windows there are none, and these do nothing.

namespace mka::detail {

/// Increases in each child of `fork`. An object that stores it at construction can tell that it
/// was inherited, in which case its threads don't exist and its files are the parent's.
unsigned get_fork_generation();

/// Has every later `fork` call these, as `pthread_atfork` does. Each may be null.
void add_fork_handlers(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Defers, on the calling thread, the asynchronous signals whose handlers commonly call `exit`.
/// Such a handler then cannot interrupt a file in the middle of an update.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  std::array<std::byte, 128> previous_mask_ = {};
};

/// Discards the `SIGXFSZ` that a write past the file size limit has raised, which would terminate
/// the process. Call it after a failed write, while a `DeferredSignals` exists.
void discard_file_size_signal();

}  // namespace mka::detail
