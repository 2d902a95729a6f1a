#pragma once

#include <chrono>
#include <cstdint>
#include <mka/internal/diff/debug.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mka::diff {

/// The number of hardware watchpoints that x86 and most ARM processors have.
inline constexpr std::size_t max_watchpoints = 4;

/// The memory of one hardware watchpoint: 1, 2, 4 or 8 aligned bytes.
struct Watchpoint {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

/// Drives a gdb or an lldb through pipes. Only numbers are ever inserted into its commands. Its
/// functions throw `ErrorKind::system` if it fails, or is silent for the timeout.
class Debugger {
 public:
  struct Stop {
    enum class Reason : std::uint8_t { watchpoint, breakpoint, exit };

    Reason reason = Reason::exit;
    std::vector<std::size_t> watchpoints = {};  ///< The indices of those that were reported.
  };

  /// Starts `program`, or if that is empty, gdb or else lldb.
  Debugger(const std::string& program, std::chrono::seconds timeout);

  /// Stops the target of `report`, and releases it from its wait for the debugger.
  void attach(const ReadyReport& report);
  /// Replaces the watchpoints. They also report a write of an unchanged value.
  void set_watchpoints(std::span<const Watchpoint> watchpoints);
  Stop resume();
  void detach();

  std::string read_memory(std::uint64_t address, std::uint64_t size);
  void write_memory(std::uint64_t address, const std::string& bytes);
  /// At a watchpoint, returns the stack of the instruction that wrote.
  std::vector<StackFrame> read_write_stack();

 private:
  /// Runs lines of commands, and returns their output.
  std::string run_commands(const std::string& commands);

  bool is_lldb_ = false;
  std::chrono::seconds timeout_;
  detail::Process process_;
  std::vector<std::uint64_t> watchpoint_numbers_;
};

/// Attaches an interactive debugger to the target of `report`, stops at hit `hit_number`, from 1,
/// of `watchpoints[index]`, and returns when the user quits.
void run_interactive_debugger(const std::string& program, const ReadyReport& report,
                              std::span<const Watchpoint> watchpoints, std::size_t index,
                              std::size_t hit_number);

}  // namespace mka::diff
