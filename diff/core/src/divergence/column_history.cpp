#include <mka/internal/divergence/column_history.hpp>

#include <algorithm>
#include <limits>
#include <map>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/internal/divergence/origin.hpp>
#include <mka/simulation.hpp>
#include <utility>

namespace mka::diff {
namespace {

constexpr std::size_t no_position = std::numeric_limits<std::size_t>::max();

/// The positions at which one column's difference between the runs changed.
struct DifferenceInterval {
  std::size_t first_position = no_position;
  std::size_t lasting_position = no_position;  ///< `no_position` if the column ends equal.
  std::vector<std::size_t> changes;
};

/// An index into the invocations of each run.
using InvocationPair = std::array<std::size_t, 2>;

/// Returns, for each invocation of `history` from `first` on, the highest index in `other` of any
/// routine that `history` has called from `first` up to there. Returns nothing if one is unknown.
std::optional<std::vector<std::size_t>> compute_reached_indices(const StepHistory& history,
                                                                const StepHistory& other,
                                                                std::size_t first) {
  std::map<std::string_view, std::size_t> last_indices;
  for (std::size_t index = first; index < other.invocations.size(); ++index) {
    if (other.invocations[index].size() != 1) return std::nullopt;
    last_indices[other.invocations[index][0].name] = index;
  }
  std::vector<std::size_t> reached(history.invocations.size());
  for (std::size_t index = first, highest = 0; index < reached.size(); ++index) {
    if (history.invocations[index].size() != 1) return std::nullopt;
    reached[index] = highest = std::max(highest, last_indices[history.invocations[index][0].name]);
  }
  return reached;
}

/// Returns the invocations after which the runs are at the same point of the step: the first
/// `common_count`, and each later one of a routine that both runs call for the last time, provided
/// that no routine comes before it in one run and after it in the other.
std::vector<InvocationPair> find_common_points(const std::array<StepHistory, 2>& histories,
                                               std::size_t common_count) {
  std::vector<InvocationPair> points;
  for (std::size_t index = 0; index < common_count; ++index) points.push_back({index, index});
  // Traces are compared action by action, and end at their first different one.
  if (!histories[0].actions.empty()) return points;
  const auto reached_in_second = compute_reached_indices(histories[0], histories[1], common_count);
  const auto reached_in_first = compute_reached_indices(histories[1], histories[0], common_count);
  if (!reached_in_second || !reached_in_first) return points;
  for (std::size_t index = common_count; index < reached_in_second->size(); ++index) {
    const std::size_t other = (*reached_in_second)[index];
    if (other >= common_count && other < reached_in_first->size() &&
        (*reached_in_first)[other] == index &&
        histories[0].invocations[index] == histories[1].invocations[other])
      points.push_back({index, other});
  }
  return points;
}

/// Maps two histories to common positions. The invocations between two of `find_common_points`
/// share a position, as do those after the last. The position after that stands for writes after
/// the step.
class AlignedHistories {
 public:
  explicit AlignedHistories(const std::array<StepHistory, 2>& histories) : histories_(histories) {
    const auto& invocations = histories[0].invocations;
    common_count_ = static_cast<std::size_t>(
        std::ranges::mismatch(invocations, histories[1].invocations).in1 - invocations.begin());
    points_ = find_common_points(histories, common_count_);
    std::map<std::pair<ColumnRef, std::size_t>, std::uint64_t> deltas;
    for (const std::size_t run : {0U, 1U}) {
      for (const ColumnChange& change : histories[run].changes.entries) {
        deltas[{change.column, align_position(run, change.position)}] +=
            run == 0 ? change.delta : 0 - change.delta;
      }
    }
    std::map<ColumnRef, std::uint64_t> differences;
    for (const auto& [key, delta] : deltas) {
      const auto [column, position] = key;
      if (get_low_bits(delta, 8 * writer_hash_bytes) == 0) continue;
      DifferenceInterval& interval = intervals_[column];
      const bool differs = get_low_bits(differences[column] += delta, 8 * writer_hash_bytes) != 0;
      interval.first_position = std::min(interval.first_position, position);
      interval.lasting_position =
          differs ? std::min(interval.lasting_position, position) : no_position;
      interval.changes.push_back(position);
    }
  }

  const std::map<ColumnRef, DifferenceInterval>& get_intervals() const { return intervals_; }
  std::size_t get_lasting_position(ColumnRef column) const {
    const auto found = intervals_.find(column);
    return found == intervals_.end() ? no_position : found->second.lasting_position;
  }
  bool is_common_invocation(std::size_t position) const {
    return position > 0 && position <= common_count_;
  }
  bool is_outside_step(std::size_t position) const {
    return position == 0 || position > points_.size() + 1;
  }

  /// Calls `visit(run, change)` for each change of `column` at the aligned `position`.
  template <class Visit>
  void visit_changes(ColumnRef column, std::size_t position, const Visit& visit) const {
    for (const std::size_t run : {0U, 1U}) {
      for (const ColumnChange& change : histories_[run].changes.entries) {
        if (change.column == column && align_position(run, change.position) == position)
          visit(run, change);
      }
    }
  }

  /// Returns std::nullopt unless `position` is one invocation of one routine in both runs.
  std::optional<RoutineLabel> find_routine(std::size_t position) const {
    if (position == 0 || position > points_.size()) return {};
    const InvocationPair& point = points_[position - 1];
    const InvocationPair expected =
        position == 1 ? InvocationPair{}
                      : InvocationPair{points_[position - 2][0] + 1, points_[position - 2][1] + 1};
    if (point != expected) return {};
    const std::vector<RoutineLabel>& routines = histories_[0].invocations[point[0]];
    return routines.size() == 1 ? std::optional(routines[0]) : std::nullopt;
  }

 private:
  std::size_t align_position(std::size_t run, std::size_t position) const {
    if (position > histories_[run].invocations.size()) return points_.size() + 2;
    if (position == 0) return 0;
    const auto next_point = std::ranges::lower_bound(
        points_, position - 1, {}, [run](const InvocationPair& point) { return point[run]; });
    return 1 + static_cast<std::size_t>(next_point - points_.begin());
  }

  const std::array<StepHistory, 2>& histories_;
  std::size_t common_count_ = 0;  // The length of the prefix that both runs have.
  std::vector<InvocationPair> points_;
  std::map<ColumnRef, DifferenceInterval> intervals_;
};

void sort_by_lasting_position(const AlignedHistories& aligned, Desync& desync) {
  const auto get_position = [&](const DifferingColumn& column) {
    return aligned.get_lasting_position(column.column_ref);
  };
  std::ranges::stable_sort(desync.columns, {}, get_position);
  std::map<std::string, std::size_t> positions;
  for (const DifferingColumn& column : desync.columns)
    positions[column.get_name()] = get_position(column);
  for (DifferingColumn& column : desync.columns) {
    // A difference cannot propagate from a column that differed only later.
    std::erase_if(column.upstream_columns,
                  [&](const std::string& name) { return positions[name] > get_position(column); });
    if (column.upstream_columns.empty() && get_position(column) > get_position(desync.columns[0]))
      column.upstream_columns = {desync.columns[0].get_name()};
  }
}

void set_external_write(const Schema& schema, const AlignedHistories& aligned, ColumnRef origin,
                        Desync& desync) {
  const std::size_t position = aligned.get_lasting_position(origin);
  std::array<bool, 2> has_written = {};
  aligned.visit_changes(origin, position, [&](std::size_t run, const ColumnChange& /*change*/) {
    has_written[run] = true;
  });
  desync.external_write = {schema.format_column_name(origin), has_written[0] ? 0U : 1U,
                           position == 0, has_written[0] && has_written[1]};
}

void set_invocation_writers(const std::array<StepHistory, 2>& histories,
                            const AlignedHistories& aligned, ColumnRef origin, Desync& desync) {
  std::vector<RoutineLabel> routines;
  bool has_unknown_routine = false;
  bool may_be_external_write = false;
  aligned.visit_changes(
      origin, aligned.get_lasting_position(origin),
      [&](std::size_t run, const ColumnChange& change) {
        const std::vector<RoutineLabel>& invocation =
            histories[run].invocations[change.position - 1];
        has_unknown_routine = has_unknown_routine || invocation.empty();
        if (change.position == 1 && histories[run].changes.coverage == ChangeCoverage::invocations)
          may_be_external_write = true;
        for (const RoutineLabel& routine : invocation) {
          if (!std::ranges::contains(routines, routine)) routines.push_back(routine);
        }
      });
  if (!has_unknown_routine) return set_writers(routines, may_be_external_write, desync);
  desync.candidates = std::move(routines);
  desync.may_be_external_write = may_be_external_write;
}

void add_history_notes(const Schema& schema, const AlignedHistories& aligned, ColumnRef origin,
                       Desync& desync) {
  const DifferenceInterval& interval = aligned.get_intervals().at(origin);
  const auto& [column, earliest] = *std::ranges::min_element(
      aligned.get_intervals(), {}, [](const auto& entry) { return entry.second.first_position; });
  const auto earlier_writer = aligned.find_routine(earliest.first_position);
  // A generator may have differed earlier and never become equal again.
  if (earliest.first_position >= interval.lasting_position || !earlier_writer ||
      earliest.first_position == earliest.lasting_position)
    return;
  desync.notes.push_back({NoteKind::transient_difference,
                          {schema.format_column_name(column),
                           std::vector<std::optional<RoutineLabel>>{earlier_writer}}});
}

/// Notes a generator that differed before the first column of `desync` did.
void add_generator_note(const Schema& schema, const AlignedHistories& aligned, Desync& desync) {
  if (desync.columns.size() < 2) return;
  const ColumnRef generator = desync.columns[1].column_ref;
  const std::size_t position = aligned.get_lasting_position(generator);
  if (position >= aligned.get_lasting_position(desync.columns[0].column_ref)) return;
  const std::string name = schema.format_column_name(generator);
  if (position == 0) {
    desync.notes.push_back({NoteKind::generator_differed_before_step, {name}});
  } else if (const auto routine = aligned.find_routine(position)) {
    desync.notes.push_back({NoteKind::generator_differed_earlier,
                            {name, std::vector<std::optional<RoutineLabel>>{routine}}});
  }
}

/// Notes the later writers of `origin`, since column hashes cannot show which writer produced the
/// cells that differ at the end of the step.
void add_later_writers(const Schema& schema, const AlignedHistories& aligned, ColumnRef origin,
                       Desync& desync) {
  const DifferenceInterval& interval = aligned.get_intervals().at(origin);
  std::vector<std::optional<RoutineLabel>> writers;
  for (const std::size_t position : interval.changes) {
    if (position <= interval.lasting_position) continue;
    auto writer = aligned.find_routine(position);
    if (!std::ranges::contains(writers, writer)) writers.push_back(std::move(writer));
  }
  if (writers.empty()) return;
  desync.has_later_writers = true;
  desync.notes.push_back(
      {NoteKind::later_writers, {schema.format_column_name(origin), std::move(writers)}});
}

}  // namespace

void set_writers(const std::vector<RoutineLabel>& routines, bool may_be_external_write,
                 Desync& desync) {
  desync.may_be_external_write = may_be_external_write;
  if (may_be_external_write) desync.notes.push_back({NoteKind::step_start_not_read});
  if (routines.size() != 1 || may_be_external_write) {
    desync.candidates = routines;
    return;
  }
  const Phase phase = routines[0].role == Role::command ? Phase::commands : Phase::systems;
  desync.divergence_source = {.phase = phase, .routine = routines[0], .was_observed = false};
}

std::optional<std::size_t> attribute_columns(const Schema& schema,
                                             const std::array<StepHistory, 2>& histories,
                                             Desync& desync) {
  const AlignedHistories aligned(histories);
  if (aligned.get_intervals().empty()) return std::nullopt;
  sort_by_lasting_position(aligned, desync);
  demote_generators(schema, desync);
  add_generator_note(schema, aligned, desync);
  // A ticket may lack the two states, and so the columns.
  const auto earliest = std::ranges::min_element(
      aligned.get_intervals(), {}, [](const auto& entry) { return entry.second.lasting_position; });
  const ColumnRef origin = desync.columns.empty() ? earliest->first : desync.columns[0].column_ref;
  const std::size_t position = aligned.get_lasting_position(origin);
  if (position == no_position) return std::nullopt;
  if (aligned.is_outside_step(position)) {
    set_external_write(schema, aligned, origin, desync);
    add_later_writers(schema, aligned, origin, desync);
    return std::nullopt;
  }
  set_invocation_writers(histories, aligned, origin, desync);
  add_history_notes(schema, aligned, origin, desync);
  add_later_writers(schema, aligned, origin, desync);
  if (aligned.is_common_invocation(position)) return position - 1;
  desync.notes.push_back({NoteKind::other_routines});
  return std::nullopt;
}

}  // namespace mka::diff
