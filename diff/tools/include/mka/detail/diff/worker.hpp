#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <mka/catalog.hpp>
#include <mka/save/bytes.hpp>
#include <string>
#include <utility>
#include <vector>

// A *worker process* is an `mka serve` process that replays a recording for a caller. The two share
// only a pair of pipes, so a worker can be another build, run under an emulator or run on another
// machine.

namespace mka {

namespace detail {
class Channel;
}

/// Starts a new worker process on each call.
class Launcher {
 public:
  /// Environment variables to set in addition to this process's own.
  using Environment = std::map<std::string, std::string>;

  template <class Start>
    requires(!std::same_as<Start, Launcher> && std::invocable<Start, const Environment&>)
  Launcher(Start start) : start_(std::move(start)) {}
  /// For a `start` that cannot set variables. An audit then skips the trials that require them.
  template <std::invocable Start>
  Launcher(const Start& start)
      : start_([start](const Environment& /*unused*/) { return start(); }) {}

  std::shared_ptr<detail::Channel> operator()(const Environment& variables) const {
    return start_(variables);
  }

 private:
  std::function<std::shared_ptr<detail::Channel>(const Environment&)> start_;
};

enum class WorkerMessages : bool { shown, hidden };

/// Returns a launcher that runs `command` with the argument `serve` appended: through `sh`, or as a
/// Windows command line. `messages` selects whether the worker's standard error is shown.
Launcher make_launcher(const std::string& command, WorkerMessages messages = WorkerMessages::shown);

/// The options that all worker processes of one job share.
struct WorkerOptions {
  /// Resolved on the worker's machine. Missing directories are skipped.
  std::vector<std::filesystem::path> mod_directories = {};
  /// A worker that sends no message for this long is considered hung.
  std::chrono::seconds timeout{120};
};

/// Serves worker requests until `channel` ends. `on_end` is then called from another thread, even
/// if the game has hung. Trials change the locale, the allocator and the clock, so call this in a
/// dedicated process.
void serve_worker_requests(std::shared_ptr<detail::Channel> channel,
                           const std::vector<GameEntry>& games, std::function<void()> on_end = {});

}  // namespace mka
