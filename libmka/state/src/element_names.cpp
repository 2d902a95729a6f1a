#include <mka/internal/numbers.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/rows.hpp>
#include <vector>

namespace mka {
namespace {

std::string get_array_name(const TableInfo& table) {
  const std::string name = table.get_stable_name();
  return name.substr(name.rfind('@') + 1);
}

bool has_element_names(const TableInfo& table) {
  return table.dimensions.size() > 1 ||
         (table.dimensions.size() == 1 && !table.dimensions.front().names.empty());
}

/// Returns the array whose elements the cells of `column` stand for, or null.
const TableInfo* find_array_of_cells(const Schema& schema, ColumnRef column) {
  const TableInfo& table = schema.tables[column.table];
  if (schema[column].type != Type::link)
    return column.column < table.keys ? find_indexed_table(schema, table, column.column) : nullptr;
  const auto target = schema.find(schema[column].target);
  return target ? find_indexed_table(schema, schema.tables[*target], 0) : nullptr;
}

}  // namespace

std::optional<std::string> format_subscripts(const TableInfo& table, std::uint64_t index) {
  const std::vector<Dimension>& dimensions = table.dimensions;
  if (!has_element_names(table)) return std::nullopt;
  std::string text;
  for (std::size_t rank = dimensions.size(); rank-- > 0;) {
    // Only the first dimension can have no length.
    const std::uint64_t subscript = rank == 0 ? index : index % dimensions[rank].length;
    if (rank > 0) index /= dimensions[rank].length;
    const auto name = find_enum_name(dimensions[rank].names, static_cast<std::int64_t>(subscript));
    text.insert(0, '[' + (name ? std::string(*name) : std::to_string(subscript)) + ']');
  }
  return text;
}

std::optional<std::string> format_element(const TableInfo& table, std::uint64_t index) {
  const auto subscripts = format_subscripts(table, index);
  return subscripts ? std::optional(get_array_name(table) + *subscripts) : std::nullopt;
}

std::optional<std::uint64_t> parse_element(const TableInfo& table, std::string_view text) {
  if (table.dimensions.empty()) return std::nullopt;
  if (const std::string name = get_array_name(table); text.starts_with(name))
    text.remove_prefix(name.size());
  std::uint64_t index = 0;
  for (const Dimension& dimension : table.dimensions) {
    const std::size_t end = text.find(']');
    if (!text.starts_with('[') || end == std::string_view::npos) return std::nullopt;
    const std::string_view word = text.substr(1, end - 1);
    auto subscript = find_enum_number(dimension.names, word);
    if (!subscript) subscript = parse_decimal<std::int64_t>(word);
    const std::uint64_t length = dimension.length == 0 ? max_rows : dimension.length;
    if (!subscript || static_cast<std::uint64_t>(*subscript) >= length) return std::nullopt;
    index = index * length + static_cast<std::uint64_t>(*subscript);
    text.remove_prefix(end + 1);
  }
  return text.empty() ? std::optional(index) : std::nullopt;
}

const TableInfo* find_indexed_table(const Schema& schema, const TableInfo& table, std::size_t key) {
  if (table.kind != TableKind::described) return nullptr;
  if (key + 1 < table.keys) {
    const auto owner = schema.find(table.owner);
    return owner ? find_indexed_table(schema, schema.tables[*owner], key) : nullptr;
  }
  const bool has_positions = table.keys == 0 || (table.columns[key].type == Type::u32 &&
                                                 table.columns[key].name.starts_with("position"));
  return has_positions ? &table : nullptr;
}

std::optional<std::string> format_element_cell(const Schema& schema, ColumnRef column,
                                               std::uint64_t raw) {
  const bool is_link = schema[column].type == Type::link;
  const TableInfo* array = is_link && raw == 0 ? nullptr : find_array_of_cells(schema, column);
  return array == nullptr ? std::nullopt
                          : format_element(*array, is_link ? get_linked_id(raw) : raw);
}

std::optional<std::uint64_t> parse_element_cell(const Schema& schema, ColumnRef column,
                                                std::string_view text) {
  const TableInfo* array = find_array_of_cells(schema, column);
  const auto index = array == nullptr ? std::nullopt : parse_element(*array, text);
  return index && schema[column].type == Type::link ? make_link(*index) : index;
}

bool has_row_names(const TableInfo& table) {
  return !table.row_names.empty() || has_element_names(table);
}

std::vector<std::string> list_row_names(const StateView& state, std::size_t table, RowRange rows) {
  const TableInfo& info = state.schema().tables[table];
  const auto positions = info.keys == 0 ? std::vector<std::uint64_t>()
                                        : read_cells(state, {table, info.keys - 1}, rows);
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    const std::uint64_t index = info.keys == 0 ? row : positions[row - rows.first];
    names.push_back(row < info.row_names.size() ? info.row_names[row]
                                                : format_element(info, index).value_or(""));
  }
  return names;
}

std::string format_row(const StateView& state, std::size_t table, std::size_t row) {
  const TableInfo& info = state.schema().tables[table];
  if (row < info.row_names.size()) return "row " + info.row_names[row];
  if (!has_element_names(info)) return "row " + std::to_string(row);
  return format_row_identity(state, table, read_row_identity(state, table, row));
}

std::string find_stable_name(const Schema& schema, std::string_view table,
                             std::string_view column) {
  const auto table_index = schema.find(table);
  if (!table_index) return std::string(column.empty() ? table : column);
  const TableInfo& info = schema.tables[*table_index];
  if (column.empty()) return info.get_stable_name();
  const auto index = info.find(column);
  return index ? info.columns[*index].get_stable_name() : std::string(column);
}

}  // namespace mka
