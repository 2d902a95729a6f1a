#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/replay/recording.hpp>
#include <optional>
#include <span>

namespace mka {

inline constexpr std::uint64_t default_keyframe_interval = 365;
inline constexpr std::uint32_t default_history_budget = 2;
/// A history budget that no game exceeds.
inline constexpr std::uint32_t max_history_budget = 1'000'000;
/// The number of backups of unfinished recordings that are retained per path. A file that is still
/// being written is never removed, and is not counted.
inline constexpr std::size_t max_recording_backups = 5;

struct RecorderOptions {
  /// Steps between keyframes, or 0 for only the start.
  std::uint64_t keyframe_interval = default_keyframe_interval;
  /// If true, the file is at its final path from the start, and survives a crash. If false,
  /// `finish` moves it there, and any older file is untouched until then.
  bool live = true;
  /// Declares that the world was just created from its seed, which a corpus check then verifies.
  bool new_game = false;
  /// Declares that the game runs its own loop, so that the recording contains no input.
  bool watched = false;
  /// An attached game's recording holds every changed cell, while the file is at most this many
  /// times as large as with only diagnostics. 0 logs no cells. The environment variable
  /// `MKA_HISTORY_BUDGET` overrides it.
  std::uint32_t history_budget = default_history_budget;
};

/// Records a world from its current state. Destruction without `finish` leaves an unfinished
/// recording. After a failed write, the file retains its complete steps and further steps throw.
///
/// Recording continues after the world is restored: a rewind adds 36 bytes, and any other state,
/// such as a repair's, is stored as a keyframe.
///
/// A finished recording at the same path is replaced. One that is unfinished, or that another
/// recorder is writing, is moved to "NAME.kept-N.mkr".
class Recorder {
 public:
  /// Records to the file at `path`. `world` must outlive the recorder.
  Recorder(const Path& path, Simulation& world, const RecorderOptions& options = {},
           FileSystem& files = real_file_system());
  /// Records to `sink`. `sink` and `world` must outlive the recorder.
  Recorder(ByteSink& sink, Simulation& world, const RecorderOptions& options = {});
  Recorder(Recorder&&) noexcept;
  Recorder& operator=(Recorder&&) noexcept;
  ~Recorder();

  /// Runs and records one step. Use it instead of `Simulation::step`. Throws `ErrorKind::usage` if
  /// a command is malformed or the world was stepped without the recorder.
  std::span<const Outcome> step(std::span<const Command> commands = {});

  /// The two halves of `step`, for a caller who runs `Simulation::step` in between. The commands
  /// are in the file when `begin_step` returns.
  void begin_step(std::span<const Command> commands);
  void end_step(std::span<const Outcome> outcomes);

  /// Stores the world's state as a keyframe. The current step must not have a keyframe yet.
  ///
  /// If the state is too corrupt to save, this and a periodic keyframe store the cause instead, and
  /// the first warns on standard error. A periodic one is then retried after 1, 2, 4... steps.
  void write_keyframe();

  /// Records a pending restore of the world immediately. The next step and `finish` also do so.
  void catch_up();
  /// Returns whether the world's current state is a recorded one that a rewind or redo can reach.
  bool has_recorded_state() const;

  /// Writes the end frame and syncs the file. Between `begin_step` and `end_step` it only syncs, so
  /// the recording ends in an incomplete step. Throws `ErrorKind::system`, with this recording's
  /// new path, if another recorder has taken over the path.
  void finish();

  std::uint64_t get_bytes_written() const;
  /// Returns the backup path of the file that was previously at the path, if it was backed up.
  const std::optional<Path>& kept() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace mka
