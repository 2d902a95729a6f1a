#pragma once

#include <cstddef>
#include <memory>

namespace mka::detail {

/// Installs an alternate signal stack on this thread for its lifetime, so that a crash handler can
/// run after a stack overflow. Does nothing if the thread already has one, or on Windows.
class SignalStack {
 public:
  using Memory = std::unique_ptr<std::byte[]>;
  /// Allocates the stack in advance, for a thread that must not allocate at an unpredictable time.
  static Memory allocate();

  explicit SignalStack(Memory memory = allocate());
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  Memory memory_;
};

}  // namespace mka::detail
