#include <csignal>
#include <mka/internal/signal_stack.hpp>

namespace mka::detail {

#ifdef _WIN32

SignalStack::Memory SignalStack::allocate() { return nullptr; }
SignalStack::SignalStack(Memory /*memory*/) {}
SignalStack::~SignalStack() = default;

#else

constexpr std::size_t signal_stack_bytes = std::size_t{1} << 16;

SignalStack::Memory SignalStack::allocate() {
  return std::make_unique_for_overwrite<std::byte[]>(signal_stack_bytes);
}

SignalStack::SignalStack(Memory memory) {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  memory_ = std::move(memory);
  stack.ss_sp = memory_.get();
  stack.ss_size = signal_stack_bytes;
  stack.ss_flags = 0;
  sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  stack_t none{};
  none.ss_flags = SS_DISABLE;
  // macOS and older releases of musl validate ss_size even with SS_DISABLE.
  none.ss_size = signal_stack_bytes;
  if (memory_) sigaltstack(&none, nullptr);
}

#endif

}  // namespace mka::detail
