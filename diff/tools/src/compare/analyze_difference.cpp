// `analyze_divergence` requires one schema. Each side's state, digest and history is therefore
// mapped to the schema of side a, in which the columns that are not compared are equal: all zero.

#include "compare/analyze_difference.hpp"

#include <algorithm>
#include <map>
#include <mka/internal/divergence/analysis.hpp>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

namespace mka::diff {
namespace {

/// For each compared column of side a, the same column of one side.
using ColumnMap = std::map<ColumnRef, ColumnRef>;

/// Returns `schema` without the keys and labels that are not compared. Rows that lose their key
/// are matched by their index, and pointers to them are plain numbers.
Schema create_analysis_schema(Schema schema, const ColumnMap& compared) {
  std::set<std::string> unkeyed_tables;
  for (const ColumnRef column : list_column_refs(schema)) {
    TableInfo& table = schema.tables[column.table];
    if (table.kind != TableKind::described) continue;
    const bool is_compared = compared.contains(column);
    if (!is_compared) table.columns[column.column].is_label = false;
    if ((is_compared || column.column >= table.keys) && !unkeyed_tables.contains(table.owner))
      continue;
    unkeyed_tables.insert(table.name);
    table.keys = 0;
    table.owner.clear();
    table.dimensions.clear();
  }
  for (TableInfo& table : schema.tables) {
    for (ColumnInfo& column : table.columns) {
      if (unkeyed_tables.contains(column.target)) column.target.clear();
    }
  }
  return schema;
}

/// One side's state in the analysis schema.
class MappedState final : public StateView {
 public:
  /// `columns` maps the compared columns to `state`. A table that has none gets its row count from
  /// `default_row_counts`.
  MappedState(const StateView& state, const Schema& schema, ColumnMap columns,
              std::vector<std::size_t> default_row_counts)
      : state_(state),
        schema_(schema),
        columns_(std::move(columns)),
        row_counts_(std::move(default_row_counts)) {
    // The contents of strings are outside the fingerprint, and so are never paired.
    const auto strings = schema.find(string_table);
    const auto own_strings = state.schema().find(string_table);
    if (strings) row_counts_[*strings] = 0;
    if (strings && own_strings) columns_[{*strings, 0}] = {*own_strings, 0};
    for (const auto& [column, own_column] : columns_)
      row_counts_[column.table] = state.rows(own_column.table);
  }

  const Identity& identity() const override { return state_.identity(); }
  const Schema& schema() const override { return schema_; }
  std::size_t rows(std::size_t table) const override { return row_counts_[table]; }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    const auto found = columns_.find(column);
    if (found != columns_.end()) return state_.read(found->second, range, scratch);
    std::fill_n(scratch, range.size() * get_cell_width(schema_[column].type), std::byte{0});
    return scratch;
  }

 private:
  const StateView& state_;
  const Schema& schema_;
  ColumnMap columns_;
  std::vector<std::size_t> row_counts_;
};

/// Returns, for each table of side a, a row count that covers each row that either side points to.
std::vector<std::size_t> compute_max_row_counts(const std::array<ComparedRun*, 2>& runs,
                                                const std::array<StepDetails, 2>& details) {
  std::map<std::string_view, std::size_t> counts_in_b;
  for (std::size_t table = 0; table < details[1].digest.tables.size(); ++table)
    counts_in_b[runs[1]->get_schema().tables[table].name] = details[1].digest.tables[table].rows;
  std::vector<std::size_t> counts;
  for (std::size_t table = 0; table < details[0].digest.tables.size(); ++table) {
    counts.push_back(std::max(details[0].digest.tables[table].rows,
                              counts_in_b[runs[0]->get_schema().tables[table].name]));
  }
  return counts;
}

Digest map_digest(const Digest& digest, const Schema& schema, const ColumnMap& columns,
                  const std::vector<std::size_t>& default_row_counts) {
  Digest mapped;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    mapped.tables.push_back({default_row_counts[table], 0,
                             std::vector<ColumnDigest>(schema.tables[table].columns.size())});
  }
  for (const auto& [column, own_column] : columns) {
    mapped.tables[column.table].rows = digest.tables[own_column.table].rows;
    mapped.tables[column.table].columns[column.column] = digest[own_column];
  }
  for (std::size_t table = 0; table < schema.tables.size(); ++table)
    mapped.tables[table].hash = hash_table(schema.tables[table], mapped.tables[table]);
  mapped.fingerprint = hash_world(mapped.tables);
  return mapped;
}

/// Returns the compared columns whose counterpart is in `missing_columns`, which is sorted.
std::vector<ColumnRef> map_missing_columns(const std::vector<ColumnRef>& missing_columns,
                                           const ColumnMap& columns) {
  std::vector<ColumnRef> mapped;
  for (const auto& [column, own_column] : columns) {
    if (std::ranges::binary_search(missing_columns, own_column)) mapped.push_back(column);
  }
  return mapped;
}

/// Omits the clock too, which a recording changes within its last part, and a program after it.
void map_history(const Schema& schema, const ColumnMap& columns, StepHistory& history) {
  ColumnMap inverse;
  for (const auto& [column, own_column] : columns) {
    if (schema.tables[column.table].kind != TableKind::clock) inverse[own_column] = column;
  }
  std::erase_if(history.changes.entries,
                [&](const ColumnChange& change) { return !inverse.contains(change.column); });
  for (ColumnChange& change : history.changes.entries) change.column = inverse[change.column];
}

/// Makes the histories of a program and a recording, or of two builds, comparable.
void reconcile_histories(std::array<StepHistory, 2>& histories) {
  // If only one side calls `begin_tick`, the other's first part includes the writes before it.
  if (histories[0].changes.coverage != histories[1].changes.coverage) {
    for (StepHistory& history : histories) {
      history.changes.coverage = ChangeCoverage::invocations;
      for (ColumnChange& change : history.changes.entries)
        change.position = std::max<std::size_t>(change.position, 1);
    }
  }
  // A recording does not store where a part is declared.
  std::map<std::string, std::string> sources;
  for (const StepHistory& history : histories) {
    for (const RoutineLabel& label : std::views::join(history.invocations)) {
      if (!label.source.empty()) sources.emplace(label.name, label.source);
    }
  }
  for (StepHistory& history : histories) {
    for (RoutineLabel& label : std::views::join(history.invocations)) {
      if (label.source.empty()) label.source = sources[label.name];
    }
  }
}

}  // namespace

Desync analyze_difference(std::array<ComparedRun*, 2> runs, const ColumnPairing& pairing) {
  std::array details{runs[0]->read_details(), runs[1]->read_details()};
  std::array<ColumnMap, 2> columns;
  for (const ColumnPair& pair : pairing.pairs) {
    for (const std::size_t side : {0U, 1U}) columns[side][pair[0]] = pair[side];
  }
  const Schema schema = create_analysis_schema(runs[0]->get_schema(), columns[0]);
  const std::vector<std::size_t> row_counts = compute_max_row_counts(runs, details);

  DivergenceInputs inputs{.schema = schema,
                          .runs = {side_names[0], side_names[1]},
                          .step = runs[0]->get_state().step,
                          .calendar = details[0].calendar};
  std::array<Digest, 2> digests;
  std::array<std::optional<MappedState>, 2> states;
  std::array<LoggedRun, 2> logged_runs;
  for (const std::size_t side : {0U, 1U}) {
    digests[side] = map_digest(details[side].digest, schema, columns[side], row_counts);
    inputs.digests[side] = &digests[side];
    inputs.calls[side] = std::move(details[side].calls);
    logged_runs[side] = {
        &states[side].emplace(*details[side].state, schema, columns[side], row_counts),
        map_missing_columns(details[side].missing_columns, columns[side])};
    if (auto& history = details[side].history) map_history(schema, columns[side], *history);
  }
  if (logged_runs[0].missing_columns.empty() && logged_runs[1].missing_columns.empty()) {
    inputs.states = {logged_runs[0].state, logged_runs[1].state};
  } else {
    inputs.logged_runs = std::move(logged_runs);
  }
  if (details[0].history && details[1].history) {
    inputs.histories = {std::move(*details[0].history), std::move(*details[1].history)};
    reconcile_histories(*inputs.histories);
  }
  Desync desync = analyze_divergence(std::move(inputs));
  if (desync.step == 0) desync.notes.push_back({NoteKind::differs_before_first_tick});
  return desync;
}

}  // namespace mka::diff
