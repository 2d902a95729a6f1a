#pragma once

#include <functional>
#include <mka/catalog.hpp>
#include <mka/detail/diff/worker.hpp>
#include <mka/internal/process.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

// Starts a process that runs another command with the same games.
//
// If the first call of `run` got its arguments from the command line, the child gets that command
// line from the system, so its `main` takes the same path to the call. Any other caller is a host
// whose `main` may have side effects, so the child is the program that it passed as `argv[0]`.
// An environment variable holds the arguments for the child's first call. Later calls do nothing.

namespace mka::cli {

/// Names the channel of a worker that `Relauncher` starts, whose `main` may use the standard
/// streams.
inline constexpr const char* worker_channel_variable = "MKA_SIDE_CHANNEL";

/// Starts the child processes of one call of `run`. Thread-safe.
class Relauncher {
 public:
  /// `argument_vector` holds the program's name and the arguments that were passed to `run`.
  Relauncher(std::vector<std::string> argument_vector, const std::vector<GameEntry>& games);

  /// Calls `run_command` with this call's arguments, or in a child with those from the parent, and
  /// returns its result.
  int dispatch_call(const std::function<int(const std::vector<std::string>&)>& run_command) const;

  /// Returns the arguments that were passed to `run`, without the program's name.
  std::vector<std::string> get_arguments() const {
    return {argument_vector_.begin() + 1, argument_vector_.end()};
  }

  /// Returns the command and environment of a child that runs `arguments`, or nothing if no program
  /// is known to have these games. It never starts a host again. It may run a probe process.
  std::optional<detail::ProcessOptions> find_child_options(
      const std::vector<std::string>& arguments) const;
  /// For commands that require `argv[0]` to be runnable: it is the fallback, and is not probed.
  detail::ProcessOptions get_child_options(const std::vector<std::string>& arguments) const;
  /// Returns a launcher of workers that run `serve`. This object must outlive the result.
  Launcher create_worker_launcher(WorkerMessages messages = WorkerMessages::shown) const;

 private:
  using CommandLine = std::vector<std::string>;

  /// Returns a hash of the working directory and the game names, which must be equal in a child and
  /// its parent.
  std::string format_probe_response() const;
  bool passes_probe(const CommandLine& command) const;
  /// Returns this process's command line, or an empty one if it must not or cannot be run again.
  const CommandLine& get_own_command() const;

  std::vector<std::string> argument_vector_;
  std::string game_names_;
  bool is_first_call_;
  mutable std::mutex own_command_mutex_;
  mutable std::optional<CommandLine> own_command_;
};

}  // namespace mka::cli
