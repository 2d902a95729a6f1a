#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <format>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/history.hpp>
#include <mka/state/rows.hpp>
#include <utility>

namespace mka {
namespace {

/// Loading a keyframe takes about as long as replaying this many steps.
constexpr std::uint64_t load_cost_in_steps = 32;

/// Returns the first day of the period after the one that contains `date`. Weeks count from
/// `start`.
Date compute_next_period_start(Date date, Every unit, Date start) {
  if (unit == Every::year) return Date::of(date.year() + 1, 1, 1);
  if (unit == Every::month) return date + (date.days_in_month() - date.day() + 1);
  return date + (unit == Every::week ? 7 - (date - start) % 7 : 1);
}

std::uint64_t compute_steps_to_next_state(const Calendar& calendar, const HistoryOptions& options,
                                          std::uint64_t step) {
  if (options.every.unit == Every::step)
    return std::max<std::uint64_t>(1, options.every.step_count);
  const Date next = compute_next_period_start(calendar.compute_date(step), options.every.unit,
                                              calendar.compute_date(options.range.from));
  return std::max(calendar.compute_step(next), step + 1) - step;
}

/// Returns the columns that `options` selects, or all of its table's if it selects an array.
std::vector<ColumnRef> list_exported_columns(const Schema& schema, const ExportOptions& options) {
  const std::size_t table = schema.table_named(options.table);
  const TableInfo& info = schema.tables[table];
  std::vector<ColumnRef> columns;
  for (const std::string& name : options.columns) {
    if (const auto column = info.find(name)) columns.push_back({table, *column});
  }
  const bool has_all_names = !columns.empty() && columns.size() == options.columns.size();
  const std::size_t end = has_all_names ? count_identifying_columns(info) : info.columns.size();
  for (std::size_t column = 0; column < end; ++column) columns.push_back({table, column});
  // The string table is derived from all pooled columns.
  return info.kind == TableKind::strings ? std::vector<ColumnRef>() : columns;
}

}  // namespace

RecordedStates::RecordedStates(Recording recording, Catalog catalog, const WorldOptions& options)
    : recording_(std::move(recording)), catalog_(std::move(catalog)), options_(options) {}

const StateView& RecordedStates::at(std::uint64_t step, const ProgressCallback& on_progress,
                                    std::span<const ColumnRef> columns) {
  if (const StateView* state = find_stored_state(step, on_progress, columns)) return *state;
  if (const auto& game_error = find_game_error(); game_error && can_have_history(recording_))
    throw make_history_error(recording_, find_blocking_gaps(recording_, {step, step}, columns),
                             *game_error);
  return replay_to(step, on_progress).world();
}

const StateView* RecordedStates::find_stored_state(std::uint64_t step,
                                                   const ProgressCallback& on_progress,
                                                   std::span<const ColumnRef> columns) {
  require_step_range(recording_, {step, step});
  const std::size_t index = recording_.get_keyframe_index(step);
  if (recording_.get_keyframes()[index].step == step) {
    const bool is_next_keyframe = keyframe_ && keyframe_index_ + 1 == index;
    keyframe_ = recording_.open_keyframe(index, is_next_keyframe ? &*keyframe_ : nullptr);
    keyframe_index_ = index;
    return &*keyframe_;
  }
  if (!can_have_history(recording_)) return nullptr;
  if (!history_) history_ = std::make_shared<RecordedHistory>(recording_);
  const LoggedState& state = history_->seek(step, on_progress);
  return state.has_verified_cells(columns) ? &state : nullptr;
}

const std::optional<Error>& RecordedStates::find_game_error() {
  try {
    if (!rules_ && !game_error_) rules_ = definition_for(recording_, catalog_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::incompatible) throw;
    game_error_ = error;
  }
  return game_error_;
}

Player& RecordedStates::replay_to(std::uint64_t step, const ProgressCallback& on_progress) {
  require_step_range(recording_, {step, step});
  if (const auto& game_error = find_game_error()) throw Error(*game_error);
  if (!player_) player_.emplace(recording_, rules_, options_, step);
  try {
    advance_player(*player_, step, on_progress);
    return *player_;
  } catch (const Error&) {
    player_.reset();
    throw;
  }
}

void RecordedStates::advance_player(Player& player, std::uint64_t step,
                                    const ProgressCallback& on_progress) const {
  // `Player::seek` reports no progress, so it is used only to load the start of the replay.
  const std::uint64_t start =
      player.world().definition().can_load()
          ? recording_.get_keyframes()[recording_.get_keyframe_index(step)].step
          : recording_.get_first_step();
  const bool should_seek =
      player.get_current_step() > step || player.get_current_step() + load_cost_in_steps < start;
  auto divergence = player.seek(should_seek ? start : player.get_current_step());
  while (!divergence && player.get_current_step() < step) {
    divergence = player.step();
    if (on_progress && !divergence) on_progress(player.get_current_step(), step);
  }
  if (divergence) throw make_divergence_error(player, *divergence);
}

Period parse_period(std::string_view text) {
  const auto& classic_locale = std::locale::classic();
  const std::string normalized =
      boost::to_lower_copy(boost::trim_copy(std::string(text), classic_locale), classic_locale);
  if (const auto steps = parse_cell(Type::u64, normalized); steps && *steps > 0) {
    return {Every::step, *steps};
  }
  for (const Every unit : {Every::step, Every::day, Every::week, Every::month, Every::year}) {
    if (normalized == get_frequency_name(unit)) return {unit};
  }
  throw Error(ErrorKind::usage, std::format("'{}' is not a valid period", text),
              "Specify a positive number of steps, or day, week, month or year");
}

std::uint64_t export_history(const Recording& recording, const Catalog& catalog,
                             ExportOptions table, const HistoryOptions& options,
                             TableExporter::Write write) {
  require_step_range(recording, options.range);
  const Calendar& calendar = recording.get_start_clock().calendar;
  if (options.every.unit != Every::step && !calendar.has_dates()) {
    throw Error(ErrorKind::usage, "this game has no calendar",
                "Give the period as a number of steps");
  }
  const Schema& schema = recording.get_schema();
  table.steps = true;
  table.row_numbers |=
      count_identifying_columns(schema.tables[schema.table_named(table.table)]) == 0;
  const std::vector<ColumnRef> columns = list_exported_columns(schema, table);
  TableExporter exporter(schema, std::move(table), std::move(write));
  RecordedStates states(recording, catalog, options.world);
  Workers workers(options.world.threads);
  for (std::uint64_t step = options.range.from;;) {
    exporter.add(states.at(step, options.on_progress, columns), workers);
    const std::uint64_t distance = compute_steps_to_next_state(calendar, options, step);
    if (distance > options.range.to - step) return exporter.get_row_count();
    step += distance;
  }
}

}  // namespace mka
