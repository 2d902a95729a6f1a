#include <format>
#include <mka/internal/report/counts.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/internal/text.hpp>
#include <ranges>

namespace mka {
namespace {

/// Returns "TABLE.COLUMN", with names in its subscripts if the schema has them.
std::string format_column_name(const Schema& schema, const std::string& table,
                               const std::string& column) {
  return find_stable_name(schema, table) + "." + find_stable_name(schema, table, column);
}

std::string format_schema_note(const SchemaNote& note) {
  if (note.kind == SchemaNote::Kind::table_key)
    return note.table + " has a different table kind or key in each state";
  const std::string name =
      note.column.empty() ? "the table " + note.table : note.table + "." + note.column;
  if (note.kind == SchemaNote::Kind::column_type) {
    return std::format("{} is {} in the first and {} in the second", name,
                       get_type_name(note.type_a), get_type_name(note.type_b));
  }
  return std::format("only the {} has {}",
                     note.kind == SchemaNote::Kind::only_in_a ? "first" : "second", name);
}

}  // namespace

std::string append_row_label(const std::string& key, const std::string& label) {
  if (label.empty()) return key;
  return std::format("{}{}'{}'", key, key.empty() ? "" : " ", abbreviate_text(label));
}

std::string format_alignment_caveat(const Schema& schema, const StateDiff& diff) {
  std::vector<std::string> tables;
  for (const TableDifference& table : diff.tables) {
    if (table.is_aligned && !table.differs_only_in_order())
      tables.push_back(find_stable_name(schema, table.name));
  }
  return format_alignment_caveat(std::move(tables));
}

std::vector<std::string> format_schema_notes(const StateDiff& diff) {
  return std::ranges::to<std::vector>(std::views::transform(diff.schema_notes, format_schema_note));
}

std::vector<std::string> format_difference_counts(const Schema& schema, const StateDiff& diff) {
  std::vector<std::string> lines;
  for (const TableDifference& table : diff.tables) {
    const auto add_row_count = [&](std::size_t count, std::string_view description) {
      if (count == 0) return;
      lines.push_back(std::format("{}: {} {}", find_stable_name(schema, table.name),
                                  format_grouped_count(count, "row"), description));
    };
    add_row_count(table.only_in_a, "only in the first");
    add_row_count(table.only_in_b, "only in the second");
    add_row_count(table.moved_row_count, "at another index; only the order differs");
    add_row_count(table.reordered_row_count, "in another order");
    for (const auto& [name, cells] : table.columns)
      lines.push_back(format_column_name(schema, table.name, name) + ": " +
                      format_grouped_count(cells, "cell"));
  }
  if (const std::string caveat = format_alignment_caveat(schema, diff); !caveat.empty())
    lines.push_back(caveat);
  return lines;
}

std::vector<std::string> format_difference_details(const Schema& schema, const StateDiff& diff) {
  std::vector<std::string> lines;
  for (const TableDifference& table : diff.tables) {
    const std::string name = find_stable_name(schema, table.name);
    for (const RowDifference& row : table.details) {
      const std::string key = append_row_label(row.key, row.label);
      lines.push_back(
          row.column.empty()
              ? std::format("{}, {}: only in the {}", name, key, row.row_a ? "first" : "second")
              : std::format("{}, {}: {} -> {}", format_column_name(schema, table.name, row.column),
                            key, abbreviate_text(row.a), abbreviate_text(row.b)));
    }
    for (const RowDifference& row : table.reordered_rows) {
      lines.push_back(std::format("{}, {}: moved from index {} to {}", name,
                                  append_row_label(row.key, row.label), row.row_a.value_or(0),
                                  row.row_b.value_or(0)));
    }
  }
  return lines;
}

Json create_tables_json(const StateDiff& diff, const Schema& naming_schema) {
  Json tables = Json::make_array();
  for (const TableDifference& table : diff.tables) {
    Json columns = Json::make_array();
    for (const auto& [name, cells] : table.columns) {
      columns.push(Json::make_object(
          {{"column", find_stable_name(naming_schema, table.name, name)}, {"cells", cells}}));
    }
    tables.push(Json::make_object({{"table", find_stable_name(naming_schema, table.name)},
                                   {"only_in_a", table.only_in_a},
                                   {"only_in_b", table.only_in_b},
                                   {"moved", table.moved_row_count},
                                   {"only_order", table.differs_only_in_order()},
                                   {"reordered", table.reordered_row_count},
                                   {"aligned", table.is_aligned},
                                   {"columns", columns}}));
  }
  return tables;
}

Json create_detail_json(const TableDifference& table, const RowDifference& row) {
  Json json = Json::make_object(
      {{"table", table.name}, {"key", row.key}, {"row_a", row.row_a}, {"row_b", row.row_b}});
  if (!row.column.empty()) json.set({{"column", row.column}, {"a", row.a}, {"b", row.b}});
  if (!row.label.empty()) json.set("label", row.label);
  return json;
}

}  // namespace mka
