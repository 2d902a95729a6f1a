#include <algorithm>
#include <format>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/internal/replay/cell_tracer.hpp>
#include <mka/replay/trace.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/probe.hpp>
#include <utility>

namespace mka {
namespace {

class CellObserver final : public StepObserver {
 public:
  CellObserver(const Player& player, const TracedCell& cell, const ChangeCallback& on_change)
      : player_(player), tracker_(player.world(), cell), on_change_(on_change) {}

  void on_action_end(const Action& action) override {
    for (TracedChange& change : tracker_.read_changes(player_.world())) {
      const RecordedStep& step = *player_.get_next_step();
      change.step = step.step;
      change.action = action;
      change.writer = format_action(player_.world(), action);
      if (action.routine) {
        const RoutineInfo& routine = player_.world().get_routines()[*action.routine];
        change.role = get_role_name(routine.role);
        change.routine_name = routine.name;
        if (routine.role == Role::command) change.command = &step.commands[action.command];
      }
      if (change.command != nullptr)
        change.writer += std::format(" of player {}", change.command->player);
      on_change_(change);
    }
  }

 private:
  const Player& player_;
  CellTracker tracker_;
  const ChangeCallback& on_change_;
};

/// `hint` is the first row's index from the previous call, which usually avoids a search.
CellValues read_values(const StateView& state, const TracedCell& cell, std::size_t& hint) {
  const std::size_t table = cell.column.table;
  // A simulation may have an index of its rows.
  const auto* const world = dynamic_cast<const Simulation*>(&state);
  const auto first = world != nullptr ? probe_of(*world).find(table, cell.key, hint)
                                      : find_row(state, table, cell.key, hint);
  if (!first) return {};
  if (!is_collection_cell(state.schema(), cell)) {
    hint = *first;
    return {{cell.key, read_cell(state, cell.column, *first)}};
  }
  const auto is_item = [&](std::size_t row) {
    const RowIdentity identity = read_row_identity(state, table, row);
    return std::equal(cell.key.begin(), cell.key.end(), identity.begin());
  };
  // An owner's items are contiguous, but the hint may have matched one in the middle.
  for (hint = *first; hint > 0 && is_item(hint - 1);) --hint;
  CellValues values;
  for (std::size_t row = hint; row < state.rows(table) && is_item(row); ++row) {
    values[read_row_identity(state, table, row)] = read_cell(state, cell.column, row);
  }
  return values;
}

}  // namespace

CellTracker::CellTracker(const StateView& state, TracedCell cell) : cell_(std::move(cell)) {
  read_changes(state);
}

std::vector<TracedChange> CellTracker::read_changes(const StateView& state) {
  CellValues values = read_values(state, cell_, hint_);
  if (values == values_) return {};
  std::map<RowIdentity, TracedChange> changes_by_row;
  for (const auto& [row, raw] : values_) changes_by_row[row].before = raw;
  for (const auto& [row, raw] : values) changes_by_row[row].after = raw;
  values_ = std::move(values);
  const CellFormatter formatter(state);
  const bool is_text = state.schema()[cell_.column].type == Type::text;
  std::vector<TracedChange> changes;
  for (auto& [row, change] : changes_by_row) {
    if (change.before == change.after) continue;
    change.row = row;
    // The state may no longer contain the contents of the old value.
    if (auto old_text = texts_.extract(row)) change.before_text = std::move(old_text.mapped());
    if (change.after) {
      change.after_text = texts_[row] =
          is_text ? read_text(state, *change.after) : formatter.format(cell_.column, *change.after);
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

TracedCell resolve_traced_cell(const StateView& state, ColumnRef column, std::string_view row) {
  const TableInfo& info = state.schema().tables[column.table];
  const std::size_t row_count = state.rows(column.table);
  if (const auto number = parse_cell(Type::u64, row); number && *number < row_count) {
    return {column, read_row_identity(state, column.table, static_cast<std::size_t>(*number))};
  }
  const auto identity = parse_row_identity(state.schema(), column.table, row);
  if (identity && (info.kind != TableKind::fixed || identity->front() < row_count))
    return {column, *identity};
  throw Error(ErrorKind::usage,
              std::format("{} has no row '{}' at step {}, where it has {} rows", info.name, row,
                          read_clock(state).step, row_count),
              "Give a row's name or its number from 0, an entity's id such as 12v1, or a game's "
              "own id such as @12");
}

bool is_collection_cell(const Schema& schema, const TracedCell& cell) {
  return cell.key.size() < count_identifying_columns(schema.tables[cell.column.table]);
}

CellValues values_of(const StateView& state, const TracedCell& cell) {
  std::size_t hint = no_row;
  return read_values(state, cell, hint);
}

std::string format_action(const Simulation& world, const Action& action) {
  if (!action.routine) return std::format("the engine ({})", get_step_phase_name(action.phase));
  return format_writer_name(world.get_routines()[*action.routine]);
}

std::optional<Divergence> trace_cell_changes(
    Player& player, const TracedCell& cell, std::uint64_t to,
    const std::function<void(const TracedChange&)>& on_change,
    const ProgressCallback& on_progress) {
  require_step_range(player.get_recording(), {player.get_current_step(), to});
  CellObserver observer(player, cell, on_change);
  while (player.get_current_step() < to) {
    if (const auto divergence = player.step(&observer)) return divergence;
    if (on_progress) on_progress(player.get_current_step(), to);
  }
  return std::nullopt;
}

}  // namespace mka
