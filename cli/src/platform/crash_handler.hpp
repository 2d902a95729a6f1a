#pragma once

#include <functional>
#include <mka/internal/signal_stack.hpp>
#include <string>
#include <vector>

namespace mka::cli {

/// During its lifetime, a fatal signal prints a line to standard output and is then raised again
/// with the default action. At most one instance may exist at a time.
class CrashHandler {
 public:
  /// Calls `format_line` in advance for each fatal signal, with the exit code that a shell would
  /// report.
  explicit CrashHandler(const std::function<std::string(int exit_code)>& format_line);
  ~CrashHandler();
  CrashHandler(const CrashHandler&) = delete;
  CrashHandler& operator=(const CrashHandler&) = delete;

 private:
  std::vector<std::string> lines_;
  detail::SignalStack stack_;
};

}  // namespace mka::cli
