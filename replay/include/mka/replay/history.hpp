#pragma once

#include <cstdint>
#include <memory>
#include <mka/replay/verify.hpp>
#include <mka/save/export.hpp>
#include <optional>
#include <span>
#include <string_view>

// Sequential and random access to the states of a recording.

namespace mka {

class RecordedHistory;

/// Reads each state from its keyframe or from the recording's change logs, or else replays to it.
/// Only replaying requires the game.
class RecordedStates {
 public:
  RecordedStates(Recording recording, Catalog catalog, const WorldOptions& options = {});

  const Recording& get_recording() const { return recording_; }
  /// Returns the state at `step`, valid until the next call. Throws `ErrorKind::usage` if `step` is
  /// out of range, and `ErrorKind::game` if the replay diverges before reaching it. Unless
  /// `columns` is empty, only those columns of the result are valid.
  const StateView& at(std::uint64_t step, const ProgressCallback& on_progress = {},
                      std::span<const ColumnRef> columns = {});
  /// Like `at`, but returns null instead of replaying.
  const StateView* find_stored_state(std::uint64_t step, const ProgressCallback& on_progress = {},
                                     std::span<const ColumnRef> columns = {});
  /// Returns why the catalog has no game that can replay the recording, if it has none.
  const std::optional<Error>& find_game_error();
  /// Returns a player at `step`, and throws like `get_state`. The caller may advance it, but not
  /// past a divergence.
  Player& replay_to(std::uint64_t step, const ProgressCallback& on_progress = {});

 private:
  void advance_player(Player& player, std::uint64_t step,
                      const ProgressCallback& on_progress) const;

  Recording recording_;
  Catalog catalog_;
  WorldOptions options_;
  std::shared_ptr<const Definition> rules_;
  std::optional<Error> game_error_;
  std::optional<Player> player_;
  std::shared_ptr<RecordedHistory> history_;
  std::optional<Save> keyframe_;
  std::size_t keyframe_index_ = 0;
};

/// The interval between the exported states of a history.
struct Period {
  Every unit = Every::step;
  std::uint64_t step_count = 1;  ///< With `Every::step`.
};

/// Parses a positive number of steps, or "day", "week", "month" or "year". Throws
/// `ErrorKind::usage` for any other `text`.
Period parse_period(std::string_view text);

struct HistoryOptions {
  /// The state at `range.from` is always exported. Weeks count from it; months and years follow the
  /// calendar.
  StepRange range;
  Period every = {};
  WorldOptions world = {};
  ProgressCallback on_progress = {};
};

/// Exports `table` through `write` at each period, in one pass, and returns the number of rows.
/// Each line starts with `step`, followed by `row` if the table has no ids or keys.
std::uint64_t export_history(const Recording& recording, const Catalog& catalog,
                             ExportOptions table, const HistoryOptions& options,
                             TableExporter::Write write);

}  // namespace mka
