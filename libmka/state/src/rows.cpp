#include <algorithm>
#include <array>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/numbers.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <span>

namespace mka {
namespace {

std::vector<std::pair<RowKey, std::size_t>> sort_keys_with_rows(const std::vector<RowKey>& keys) {
  std::vector<std::pair<RowKey, std::size_t>> sorted;
  sorted.reserve(keys.size());
  for (const RowKey& key : keys) sorted.emplace_back(key, sorted.size());
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

std::size_t count_identifying_columns(const TableInfo& table) {
  const bool has_single_key =
      get_traits(table.kind).has_id_column || table.kind == TableKind::free_slots;
  return has_single_key ? 1 : table.get_key_column_count();
}

bool are_keys_compatible(const TableInfo& a, const TableInfo& b) {
  if (a.kind != b.kind || a.variable != b.variable || a.keys != b.keys) return false;
  const std::size_t count = count_identifying_columns(a);
  return std::ranges::equal(std::span(a.columns).first(count), std::span(b.columns).first(count),
                            {}, &ColumnInfo::type, &ColumnInfo::type);
}

std::vector<RowKey> read_row_keys(const StateView& state, std::size_t table) {
  std::vector<RowKey> keys(state.rows(table));
  const std::size_t columns = count_identifying_columns(state.schema().tables[table]);
  for (std::size_t row = 0; row < keys.size() && columns == 0; ++row) keys[row].first = row;
  for (std::size_t column = 0; column < columns; ++column) {
    const auto cells = read_cells(state, {table, column}, {0, keys.size()});
    for (std::size_t row = 0; row < keys.size(); ++row) {
      auto& [first, second] = keys[row];
      if (column > 1) first = hash_key(std::array{first, second});
      (column == 0 ? first : second) = cells[row];
    }
  }
  return keys;
}

std::vector<std::size_t> match_rows(const std::vector<RowKey>& a, const std::vector<RowKey>& b) {
  std::vector<std::size_t> match(a.size(), no_row);
  const auto others = sort_keys_with_rows(b);
  auto other = others.begin();
  for (const auto& [key, row] : sort_keys_with_rows(a)) {
    while (other != others.end() && other->first < key) ++other;
    if (other != others.end() && other->first == key) match[row] = other++->second;
  }
  return match;
}

RowIdentity read_row_identity(const StateView& state, std::size_t table, std::size_t row) {
  RowIdentity identity(count_identifying_columns(state.schema().tables[table]));
  if (identity.empty()) return {row};
  for (std::size_t column = 0; column < identity.size(); ++column) {
    identity[column] = read_cell(state, {table, column}, row);
  }
  return identity;
}

std::string format_row_identity(const StateView& state, std::size_t table,
                                std::span<const std::uint64_t> identity) {
  return format_row_identity(state, CellFormatter(state), table, identity);
}

std::string format_row_identity(const StateView& state, const CellFormatter& formatter,
                                std::size_t table, std::span<const std::uint64_t> identity) {
  const TableInfo& info = state.schema().tables[table];
  if (identity[0] < info.row_names.size()) {
    return "row " + info.row_names[static_cast<std::size_t>(identity[0])];
  }
  if (count_identifying_columns(info) == 0)
    return format_element(info, identity[0]).value_or("row " + std::to_string(identity[0]));
  std::string text;
  for (std::size_t column = 0; column < identity.size(); ++column) {
    const auto element = format_element_cell(state.schema(), {table, column}, identity[column]);
    text += column == 0 ? "" : ", ";
    text += element ? *element
                    : info.columns[column].name + " " +
                          formatter.format({table, column}, identity[column]);
  }
  return text;
}

std::string format_row_label(const StateView& state, const CellFormatter& formatter,
                             std::size_t table, std::size_t row) {
  const auto column = state.schema().tables[table].find_label_column();
  if (!column) return {};
  const ColumnInfo& info = state.schema()[{table, *column}];
  const std::string text =
      formatter.format({table, *column}, read_cell(state, {table, *column}, row));
  // A bare number would be mistaken for an index or an id.
  const bool is_named = is_pooled(info.type) || info.type == Type::text || !info.names.empty();
  return is_named ? text : info.get_stable_name() + " " + text;
}

std::optional<std::size_t> find_row(const StateView& state, std::size_t table,
                                    std::span<const std::uint64_t> identity, std::size_t hint) {
  const TableInfo& info = state.schema().tables[table];
  const std::size_t rows = state.rows(table);
  if (count_identifying_columns(info) == 0) {
    return identity[0] < rows ? std::optional(static_cast<std::size_t>(identity[0])) : std::nullopt;
  }
  const auto compare_row = [&](std::size_t row) {
    for (std::size_t column = 0; column < identity.size(); ++column) {
      const auto order = read_cell(state, {table, column}, row) <=> identity[column];
      if (std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
  };
  if (info.is_keyed()) {
    hint = find_partition_row({0, rows},
                              [&](std::size_t row) { return std::is_lt(compare_row(row)); });
  }
  if (hint < rows && std::is_eq(compare_row(hint))) return hint;
  for (std::size_t chunk = 0; chunk < count_chunks(rows) && !info.is_keyed(); ++chunk) {
    const RowRange range = get_chunk_range(rows, chunk);
    const auto firsts = read_cells(state, {table, 0}, range);
    for (std::size_t row = range.first; row < range.end; ++row) {
      if (firsts[row - range.first] == identity[0] && std::is_eq(compare_row(row))) return row;
    }
  }
  return std::nullopt;
}

std::optional<RowIdentity> parse_row_identity(const Schema& schema, std::size_t table,
                                              std::string_view text) {
  const TableInfo& info = schema.tables[table];
  if (info.kind == TableKind::fixed) {
    if (const auto row = info.find_row_by_name(text)) return RowIdentity{*row};
    const auto id = parse_cell(Type::id, text);
    if (!id || get_id_generation(*id) != 1) return std::nullopt;
    return RowIdentity{get_id_slot(*id)};
  }
  const std::size_t keys = count_identifying_columns(info);
  if (const auto index = keys == 0 ? parse_element(info, text) : std::nullopt)
    return RowIdentity{*index};
  if (keys == 0 || (!text.starts_with('@') && info.columns[0].type != Type::id)) return {};
  text.remove_prefix(text.starts_with('@') ? 1 : 0);
  RowIdentity identity;
  for (StringPool unused;;) {
    // The last key consumes the remaining text, since a string may contain commas.
    const std::size_t end = identity.size() + 1 == keys ? text.npos : text.find(',');
    const auto raw = parse_cell_text(schema, {table, identity.size()}, text.substr(0, end), unused);
    if (!raw) return std::nullopt;
    identity.push_back(*raw);
    if (end == text.npos) return identity;
    text.remove_prefix(end + 1);
  }
}

std::optional<std::uint64_t> entity_at(const StateView& view, std::size_t table, std::size_t row) {
  const TableInfo& info = view.schema().tables[table];
  const auto slot = static_cast<std::uint32_t>(row);
  if (info.kind == TableKind::fixed) return make_id(slot, 1);
  const std::uint64_t first = read_cell(view, {table, 0}, row);
  if (info.kind == TableKind::slots) return make_id(slot, get_id_generation(first));
  return info.columns[0].type == Type::id ? std::optional(first) : std::nullopt;
}

std::optional<std::size_t> find_entity(const StateView& view, std::size_t table, std::uint64_t id) {
  const TableInfo& info = view.schema().tables[table];
  const std::size_t rows = view.rows(table);
  if (info.kind == TableKind::fixed || info.kind == TableKind::slots) {
    const std::size_t row = get_id_slot(id);
    return row < rows && entity_at(view, table, row) == id ? std::optional(row) : std::nullopt;
  }
  if (info.columns[0].type != Type::id) return std::nullopt;
  return find_row(view, table, std::array{id});
}

}  // namespace mka
