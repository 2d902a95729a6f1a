#pragma once

#include <memory>
#include <mka/internal/process.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>

// The platform-specific part of `Process`.

namespace mka::detail {

/// The destructor kills the child and its descendants.
class Child {
 public:
  virtual ~Child() = default;

  /// Returns the exit status, or nothing while the child runs. Not called after it returns a
  /// status.
  virtual std::optional<ExitStatus> poll() = 0;
};

struct ChildHandles {
  std::unique_ptr<Child> child = {};
  std::shared_ptr<Channel> pipes = {};
  std::shared_ptr<Channel> channel = {};
  std::shared_ptr<Channel> capture = {};  ///< Null if nothing is captured.
};

/// Starts a child, or throws `std::system_error`. A child inherits every inheritable handle that is
/// open, so the caller holds `lock`. A forked child unlocks its copy.
ChildHandles start_child(const ProcessOptions& options, std::unique_lock<std::mutex>& lock);

inline bool has_output(const ProcessOptions& options, ProcessOutput kind) {
  return options.output == kind || options.errors == kind;
}

}  // namespace mka::detail
