#include <algorithm>
#include <mka/internal/replay/cell_tracer.hpp>
#include <utility>

namespace mka {
namespace {

/// Sets the writer of `change` to the invocation at `position` in `step`.
void set_logged_writer(const StepDigest& step, const WriterNames& names, std::size_t position,
                       TracedChange& change) {
  change.action.phase = Phase::systems;
  change.writer = position == 0 ? "a write before the step" : "a write after the step";
  std::size_t invocation_count = 0;
  for (const StepDigest::Writer& writer : step.writers) {
    if (is_external_write(writer.kind) || ++invocation_count != position) continue;
    const std::set<std::string> candidates = names.find_names(writer.id);
    if (candidates.size() != 1) {
      change.writer = "a routine whose name is not recorded";
      return;
    }
    const std::string& name = *candidates.begin();
    const std::string role = name.substr(0, name.find(' '));
    if (role == get_role_name(Role::command)) change.action.phase = Phase::commands;
    if (writer.kind == WriterKind::merged) {
      change.writer = "one of several " + role + "s";
      return;
    }
    change.writer = name;
    change.role = role;
    change.routine_name = name.substr(name.find(' ') + 1);
  }
}

bool changes_table(const ChangeLog::Capture& capture, std::size_t table) {
  return std::ranges::contains(capture.splices, table, &ChangeLog::Splice::table) ||
         std::ranges::contains(capture.batches, table,
                               [](const ChangeLog::Batch& batch) { return batch.column.table; });
}

}  // namespace

CellTracer::CellTracer(RecordedStates& states, StepRange range, const ColumnSelector& select_column,
                       const ProgressCallback& on_progress)
    : states_(states) {
  const Recording& recording = states.get_recording();
  if (can_have_history(recording) && (recording.is_watched() || states.find_game_error())) {
    columns_ = list_column_with_keys(recording.get_schema(), select_column(recording.get_schema()));
    const auto lacks_column = [&](const HistoryGap& gap) {
      return std::ranges::contains(columns_, gap.column);
    };
    if (states.find_game_error() ||
        (find_blocking_gaps(recording, {range.from, range.from}, columns_).empty() &&
         std::ranges::none_of(find_history_gaps(recording, range), lacks_column))) {
      history_.emplace(recording).seek(range.from, on_progress);
      require_cells();
      return;
    }
  }
  player_ = &states.replay_to(range.from, on_progress);
  player_->apply_replacement();
}

const StateView& CellTracer::get_state() {
  if (player_ != nullptr) return player_->world();
  return history_->get_state();
}

std::uint64_t CellTracer::get_step() {
  return player_ != nullptr ? player_->get_current_step() : history_->get_state().get_step();
}

void CellTracer::require_cells() {
  if (history_->get_state().has_verified_cells(columns_)) return;
  const Recording& recording = states_.get_recording();
  const std::uint64_t previous_step = std::max(get_step(), recording.get_first_step() + 1) - 1;
  const Keyframe& start = recording.get_keyframes()[recording.get_keyframe_index(previous_step)];
  std::vector<HistoryGap> gaps = find_history_gaps(recording, {start.step, get_step()});
  std::erase_if(
      gaps, [&](const HistoryGap& gap) { return !std::ranges::contains(columns_, gap.column); });
  throw make_history_error(recording, gaps,
                           states_.find_game_error().value_or(Error(
                               ErrorKind::incompatible, "a watched game's input is not recorded")));
}

void CellTracer::trace_logged_step(CellTracker& tracker, const ChangeCallback& on_change) {
  const auto report_changes = [&](const auto& set_writer) {
    for (TracedChange& change : tracker.read_changes(get_state())) {
      change.step = get_step();
      set_writer(change);
      on_change(change);
    }
  };
  history_->seek(get_step());
  if (states_.get_recording().is_replaced(get_step()))
    report_changes([](TracedChange& change) { change.writer = "a replacement of the state"; });
  bool is_tracked = true;
  history_->advance([&](const ChangeLog::Capture& capture) {
    const LoggedState& state = history_->get_state();
    // A column that the step omits is valid only at its end.
    is_tracked = std::ranges::all_of(columns_, [&](ColumnRef column) {
      return state.has_cells(column) &&
             !std::ranges::binary_search(state.get_last_changes().missing_columns, column);
    });
    if (!is_tracked || !changes_table(capture, columns_[0].table)) return;
    report_changes([&](TracedChange& change) {
      set_logged_writer(history_->get_last_step().digest, history_->get_writer_names(),
                        capture.position, change);
    });
  });
  require_cells();
  if (!is_tracked || get_state().schema().tables[columns_[0].table].kind != TableKind::described)
    report_changes([](TracedChange& change) { change.writer = "the step"; });
}

std::optional<Divergence> CellTracer::trace_to(const TracedCell& cell, std::uint64_t to,
                                               const ChangeCallback& on_change,
                                               const ProgressCallback& on_progress) {
  if (player_ != nullptr) return trace_cell_changes(*player_, cell, to, on_change, on_progress);
  require_step_range(states_.get_recording(), {get_step(), to});
  CellTracker tracker(get_state(), cell);
  std::vector<TracedChange> changes;
  while (get_step() < to) {
    // A step's changes are reported once its fingerprint has been checked.
    trace_logged_step(tracker, [&](const TracedChange& change) { changes.push_back(change); });
    for (const TracedChange& change : std::exchange(changes, {})) on_change(change);
    if (on_progress) on_progress(get_step(), to);
  }
  return std::nullopt;
}

}  // namespace mka
