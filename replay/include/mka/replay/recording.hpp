#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/error.hpp>
#include <mka/save/save.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading a recording requires no game code. Step N produces state N, so a recording contains the
// states `get_first_step()` to `get_last_step()`, and the steps after the first of those.

namespace mka {

/// The version that is written. Every earlier one is read too.
inline constexpr std::uint32_t recording_format_version = 3;
inline constexpr std::size_t max_step_commands = std::size_t{1} << 20;

constexpr std::string_view get_outcome_name(Outcome outcome) {
  return outcome == Outcome::accepted ? "accepted" : "rejected";
}

struct RecordedStep {
  std::uint64_t step = 0;
  std::vector<Command> commands;
  /// False for a step that started but did not end. Only `step` and `commands` are then set.
  bool is_complete = false;
  std::vector<Outcome> outcomes;  ///< One for each command.
  std::uint64_t fingerprint = 0;
  StepDigest digest;
};

enum class CompletionStatus : std::uint8_t {
  finished,
  unfinished,  ///< The end frame is missing, or the file is truncated.
  corrupt,     ///< Corrupt after the last step, with intact frames following.
};

struct Keyframe {
  std::uint64_t step = 0;
  std::uint64_t bytes = 0;
  bool is_partial = false;  ///< Stores only changes since the previous keyframe.
  /// The game continued from this state instead of the step's result, as after a repair.
  bool is_replacement = false;
};

/// Statistics of a file's discarded branches. Readers see only the active branch.
struct RewindStats {
  std::uint64_t rewind_count = 0;
  /// The number of restores to a state outside the recording. Each starts a new segment.
  std::uint64_t restart_count = 0;
  std::uint64_t discarded_step_count = 0;  ///< By rewinds and restarts.
};

struct LogIndex;

/// An open recording. Opening verifies the checksums of all steps, and reads only the first
/// keyframe's metadata. Copies share the file, and all methods are thread-safe.
class Recording {
 public:
  /// Throws if the start state is unreadable. A truncated or corrupt end does not throw: see
  /// `get_completion_status`.
  explicit Recording(const Path& path, FileSystem& files = real_file_system());
  explicit Recording(const SourcePtr& source);

  const SourcePtr& get_source() const;
  std::string get_name() const;
  std::uint64_t get_file_bytes() const;
  std::uint32_t get_format_version() const;

  /// Returns the state at `get_first_step()`.
  const Save& get_start_state() const { return start_; }
  const Identity& get_identity() const { return start_.identity(); }
  const Schema& get_schema() const { return start_.schema(); }
  const Clock& get_start_clock() const { return clock_; }

  std::uint64_t get_first_step() const { return clock_.step; }
  /// Returns the last complete step, or `get_first_step()` if there is none.
  std::uint64_t get_last_step() const;
  /// Returns the recorded fingerprint of the state at `step`, or that of its replacement if it was
  /// replaced. Throws `ErrorKind::usage` if `step` is out of range.
  std::uint64_t get_fingerprint(std::uint64_t step) const;
  std::uint64_t get_command_count() const;
  const RewindStats& get_rewind_stats() const;
  /// Returns whether a keyframe replaces the state that `step` produced.
  bool is_replaced(std::uint64_t step) const;
  /// Throws `ErrorKind::usage`, naming `operation`, if any state was replaced.
  void require_no_replacement(std::string_view operation) const;

  CompletionStatus get_completion_status() const;
  /// Returns the error that describes any status but `finished`.
  std::optional<Error> find_completion_error() const;
  /// Returns whether the file ends with the commands of an incomplete step.
  bool has_unfinished_step() const;
  bool is_salvaged() const;
  /// Returns whether the start state was created from the seed rather than loaded.
  bool starts_new_game() const;
  /// Returns whether a `Watch` recorded it, so that it contains no input. False for formats 1
  /// and 2.
  bool is_watched() const;

  /// Returns the keyframes in step order. The first is the start state.
  const std::vector<Keyframe>& get_keyframes() const;
  /// Returns the index of the last keyframe at or before `step`.
  std::size_t get_keyframe_index(std::uint64_t step) const;
  /// Opens keyframe `index`. Passing keyframe `index - 1` as `previous` avoids reopening the chain
  /// of partial keyframes. Throws `KeyframeMismatch` if its fingerprint differs from its step's.
  Save open_keyframe(std::size_t index, const Save* previous = nullptr) const;
  /// Throws `ErrorKind::damaged` unless the frames of keyframe `index` match their checksums.
  void verify_keyframe(std::size_t index) const;
  /// Returns the error of the first corrupt keyframe, or else `find_completion_error()`. If it
  /// returns nothing, every byte of the file has passed a checksum.
  std::optional<Error> find_corruption() const;

 private:
  friend class StepReader;

  std::shared_ptr<const LogIndex> index_;
  Save start_;
  Clock clock_;
};

/// Reads steps in order, in constant memory.
class StepReader {
 public:
  /// Starts at the step after the state `from`, by default the recording's start. Step digests use
  /// the column indices of `schema`, which may differ from the recording's in local columns.
  explicit StepReader(const Recording& recording, std::optional<std::uint64_t> from = {},
                      const Schema* schema = nullptr);
  StepReader(StepReader&&) noexcept;
  StepReader& operator=(StepReader&&) noexcept;
  ~StepReader();

  /// Reads the next step into `step`, reusing its memory. Returns false at the end. The last step
  /// may be incomplete.
  bool read_next(RecordedStep& step);

 private:
  struct Cursor;
  std::unique_ptr<Cursor> cursor_;
};

}  // namespace mka
