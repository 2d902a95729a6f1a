#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/history.hpp>
#include <mka/replay/trace.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka {

using ChangeCallback = std::function<void(const TracedChange&)>;

/// Compares the values of one cell in successive states.
class CellTracker {
 public:
  CellTracker(const StateView& state, TracedCell cell);

  /// Returns the changes from the previous state to `state`, without their step and writer.
  std::vector<TracedChange> read_changes(const StateView& state);

 private:
  TracedCell cell_;
  std::size_t hint_ = no_row;
  CellValues values_;
  std::map<RowIdentity, std::string> texts_;
};

/// Traces a cell of a recording. It replays, which distinguishes the commands of a step, unless the
/// game is missing or was watched. It then reads the change logs.
class CellTracer {
 public:
  using ColumnSelector = std::function<ColumnRef(const Schema& schema)>;
  /// Moves to the state `range.from`. `states` must outlive the tracer.
  CellTracer(RecordedStates& states, StepRange range, const ColumnSelector& select_column,
             const ProgressCallback& on_progress = {});

  const StateView& get_state();
  std::uint64_t get_step();
  /// Returns null if the change logs are read.
  Player* get_player() const { return player_; }

  /// As `trace_cell_changes`, for a `cell` of the selected column. Throws at a step whose change
  /// log lacks that column.
  std::optional<Divergence> trace_to(const TracedCell& cell, std::uint64_t to,
                                     const ChangeCallback& on_change,
                                     const ProgressCallback& on_progress = {});

 private:
  void require_cells();
  void trace_logged_step(CellTracker& tracker, const ChangeCallback& on_change);

  RecordedStates& states_;
  Player* player_ = nullptr;
  std::optional<RecordedHistory> history_;
  std::vector<ColumnRef> columns_;  // The selected one, and the keys of its table.
};

}  // namespace mka
