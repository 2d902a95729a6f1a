#include <format>
#include <mka/internal/schema_diff.hpp>
#include <mka/internal/state_mismatch.hpp>
#include <mka/state/view.hpp>
#include <string>
#include <utility>

namespace mka {
namespace {

/// Returns the error for the first difference of `table`, or of its `column` if that is not null.
Error make_mismatch_error(const Schema& stored, const Definition& game, const SchemaMatch& table,
                          const SchemaMatch* column) {
  const SchemaMatch& match = column != nullptr ? *column : table;
  const auto format_state = [&](const Schema& schema,
                                std::size_t SchemaMatch::* index) -> std::string {
    const bool is_stored = index == &SchemaMatch::stored_index;
    const auto get_column = [&]() -> const ColumnInfo& {
      return schema[{table.*index, match.*index}];
    };
    switch (match.differences.front()) {
      case SchemaDifference::missing:
        return is_stored ? "present" : "absent";
      case SchemaDifference::extra:
        return is_stored ? "absent" : "present";
      case SchemaDifference::moved:
        return std::format("at index {}", match.*index);
      case SchemaDifference::kind:
        return std::format("of kind {} (key columns: {})",
                           get_traits(schema.tables[table.*index].kind).name,
                           schema.tables[table.*index].get_key_column_count());
      case SchemaDifference::type:
        return std::string(get_type_name(get_column().type));
      case SchemaDifference::target:
        return std::format("a reference into '{}'", get_column().target);
      default:
        return {};
    }
  };
  const std::string stored_text = format_state(stored, &SchemaMatch::stored_index);
  const std::string current_text = format_state(game.schema, &SchemaMatch::current_index);
  std::string difference = std::format("is {} in the state and {}", stored_text, current_text);
  if (stored_text == current_text) {
    const char* const property = match.has(SchemaDifference::numbering)   ? "enum numbering"
                                 : match.has(SchemaDifference::row_names) ? "list of row names"
                                                                          : "declaration";
    difference = std::format("has a different {} in the state than", property);
  }
  const std::string subject = column != nullptr
                                  ? std::format("column '{}.{}'", table.name, match.name)
                                  : std::format("table '{}'", table.name);
  return {
      ErrorKind::incompatible,
      std::format("schema mismatch: {} {} in game '{}'", subject, difference, game.identity.game),
      "Migrate the save first"};
}

}  // namespace

std::optional<Error> find_schema_mismatch(const Schema& stored, const Definition& game) {
  const SchemaDiff diff = diff_schemas(stored, game.schema, game.value_renames);
  for (const SchemaMatch& table : diff.tables) {
    if (!table.differences.empty()) return make_mismatch_error(stored, game, table, nullptr);
    for (const SchemaMatch& column : table.columns) {
      if (!column.differences.empty()) return make_mismatch_error(stored, game, table, &column);
    }
  }
  return std::nullopt;
}

std::optional<Error> find_state_mismatch(const StateView& state, const Definition& game) {
  if (state.is_in_mid_step()) {
    return Error(ErrorKind::damaged,
                 std::format("this state is from the middle of step {}, which never ended",
                             read_clock(state).step + 1),
                 "Continue from an earlier one");
  }
  if (auto mismatch = find_schema_mismatch(state.schema(), game)) return mismatch;
  for (std::size_t table = 0; table < game.schema.tables.size(); ++table) {
    const TableInfo& info = game.schema.tables[table];
    const std::size_t row_count = game.table_options[table].rows;
    if (state.rows(table) > max_rows ||
        (info.kind == TableKind::fixed && state.rows(table) != row_count)) {
      return Error(ErrorKind::incompatible,
                   std::format("table '{}' has {} rows where the game has {}", info.name,
                               state.rows(table), row_count),
                   "Migrate the save, or use the build that wrote it");
    }
  }
  return std::nullopt;
}

void Definition::require_compatible_state(const StateView& state) const {
  if (auto mismatch = find_state_mismatch(state, *this)) throw Error(std::move(*mismatch));
}

}  // namespace mka
