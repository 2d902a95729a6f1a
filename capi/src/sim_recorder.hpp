#pragma once

#include <exception>
#include <memory>
#include <mka/detail/exit_guard.hpp>
#include <mka/replay/recorder.hpp>
#include <optional>
#include <span>

namespace mka::capi {

/// Returns the last argument of `mka_set_history_budget`, or the default.
std::uint32_t get_history_budget();

/// The optional recording of an `mka_sim`. C has no destructors, so `exit` finishes it too.
class SimRecorder {
 public:
  SimRecorder() = default;
  ~SimRecorder() { guard_.close(); }
  SimRecorder(const SimRecorder&) = delete;
  SimRecorder& operator=(const SimRecorder&) = delete;

  /// Starts recording `game` to `path`. No recording may be in progress.
  void start(const Path& path, Simulation& game);
  /// Runs one step of `game`, and records it if a recording is in progress. A failed write ends the
  /// recording and is returned; the step runs regardless.
  std::optional<Error> step(Simulation& game, std::span<const Command> commands);
  void finish();

 private:
  std::unique_ptr<Recorder> recorder_;
  std::exception_ptr finish_failure_;
  detail::ExitGuard guard_;
};

}  // namespace mka::capi
