#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mka/internal/replay/logged_state.hpp>
#include <mka/replay/verify.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

// The states of a recording, from its keyframes and change logs. None of this needs game code.

namespace mka {

/// The names of the writers in the steps that have been read.
class WriterNames {
 public:
  void add_name(const std::string& name) { names_[compute_writer_id(name)].insert(name); }
  void add_names(const StepDigest& step_digest);
  void add_names(const WriterNames& other);
  /// Returns each known name, such as "part move", that has `id`. Several may collide.
  std::set<std::string> find_names(std::uint16_t id) const;

 private:
  std::map<std::uint16_t, std::set<std::string>> names_;
};

/// A position in one segment of a recording.
class RecordedHistory {
 public:
  explicit RecordedHistory(Recording recording);

  const Recording& get_recording() const { return recording_; }
  /// Moves to the state at `step`, or to its replacement. It starts at the current state or at the
  /// last readable keyframe, whichever is later. The result is valid until the next `seek` or
  /// `advance`. Throws `ErrorKind::usage` if `step` is out of range, and `ErrorKind::damaged` if a
  /// step does not give its fingerprint.
  LoggedState& seek(std::uint64_t step, const ProgressCallback& on_progress = {});
  /// Applies the next step, and returns its result even if the recording replaces that. Requires
  /// an earlier `seek`. If `expands_digest`, the digest of `get_last_step` has every column.
  LoggedState& advance(const LoggedState::CaptureCallback& on_capture = {},
                       bool expands_digest = false);
  /// Returns the current state. Requires an earlier `seek`.
  LoggedState& get_state() { return *state_; }
  /// Returns the step that `advance` is applying, or applied last.
  const RecordedStep& get_last_step() const { return step_; }
  const WriterNames& get_writer_names() const { return writer_names_; }

 private:
  bool try_load_keyframe(std::size_t index);
  void apply_keyframe();

  Recording recording_;
  std::unique_ptr<LoggedState> state_;
  std::optional<StepReader> reader_;
  RecordedStep step_;
  WriterNames writer_names_;
  bool has_pending_keyframe_ = false;  // The current step has a keyframe that was not applied.
};

/// The steps in which a recording lacks the changes of one column.
struct HistoryGap {
  ColumnRef column;
  std::uint64_t first_step = 0;
  std::uint64_t last_step = 0;
  std::uint64_t step_count = 0;
};

/// Returns `column` and the key columns of its table, which together give one row's cell.
std::vector<ColumnRef> list_column_with_keys(const Schema& schema, ColumnRef column);

/// Returns whether `recording` is of a game and format that can have change logs.
bool can_have_history(const Recording& recording);
/// Returns the columns whose changes are missing in any step of `range`, in order.
std::vector<HistoryGap> find_history_gaps(const Recording& recording, StepRange range);
/// Returns the gaps that prevent reading the states of `range`, which include those since the
/// keyframe before it. Considers only `columns`, unless that is empty.
std::vector<HistoryGap> find_blocking_gaps(const Recording& recording, StepRange range,
                                           std::span<const ColumnRef> columns = {});
/// Returns whether every state of `range` can be read without game code.
bool has_complete_history(const Recording& recording, StepRange range);

/// Returns text such as "units.x in step 5 and map.tile in 3 steps from 7 to 20".
std::string format_history_gaps(const Schema& schema, std::span<const HistoryGap> gaps);
/// Returns the error for `gaps`, which is not empty. `game_error` says why no game can replay.
Error make_history_error(const Recording& recording, std::span<const HistoryGap> gaps,
                         const Error& game_error);

}  // namespace mka
