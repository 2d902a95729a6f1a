#include "state_diff/state_pair.hpp"

#include <algorithm>
#include <cstring>
#include <format>
#include <mka/internal/schema_diff.hpp>
#include <mka/state/rows.hpp>
#include <set>

namespace mka::diff {
namespace {

std::set<std::string_view> collect_strings(const Strings& strings) {
  std::set<std::string_view> all;
  for (std::size_t offset = 0; offset < strings.get_bytes().size();
       offset += strings.at(offset).size() + 1) {
    all.insert(strings.at(offset));
  }
  return all;
}

/// Returns which state has `match`, or std::nullopt if both have it.
std::optional<SchemaNote::Kind> find_only_owner(const SchemaMatch& match) {
  if (match.has(SchemaDifference::missing)) return SchemaNote::Kind::only_in_a;
  if (match.has(SchemaDifference::extra)) return SchemaNote::Kind::only_in_b;
  return std::nullopt;
}

/// Pairs the columns of `table` that have one type in `a` and `b`, and adds a note for each other
/// column.
TablePair pair_columns(const SchemaMatch& table, const TableInfo& a, const TableInfo& b,
                       std::vector<SchemaNote>& notes) {
  TablePair pair{{table.stored_index, table.current_index}};
  for (const SchemaMatch& column : table.columns) {
    if (const auto owner = find_only_owner(column)) {
      notes.push_back({*owner, a.name, std::string(column.name)});
    } else if (column.has(SchemaDifference::type)) {
      notes.push_back({SchemaNote::Kind::column_type, a.name, std::string(column.name),
                       a.columns[column.stored_index].type, b.columns[column.current_index].type});
    } else {
      pair.columns.push_back({ColumnRef{table.stored_index, column.stored_index},
                              ColumnRef{table.current_index, column.current_index}});
    }
  }
  return pair;
}

}  // namespace

TableDifference TextInterner::compare(std::size_t max_details) const {
  TableDifference difference{std::string(text_table)};
  const std::array strings{collect_strings(texts_[0]), collect_strings(texts_[1])};
  for (const std::size_t side : {0U, 1U}) {
    for (const std::string_view text : strings[side]) {
      if (strings[1 - side].contains(text)) continue;
      if (++(side == 0 ? difference.only_in_a : difference.only_in_b) > max_details) continue;
      RowDifference& detail = difference.details.emplace_back();
      detail.key = std::format("text '{}'", text);
      (side == 0 ? detail.row_a : detail.row_b) =
          static_cast<std::size_t>(text.data() - texts_[side].get_bytes().data());
    }
  }
  if (difference.only_in_a + difference.only_in_b > 0) return difference;
  const std::string_view a = texts_[0].get_bytes();
  const std::string_view b = texts_[1].get_bytes();
  for (std::size_t offset = 0; offset < std::max(a.size(), b.size()); ++offset) {
    if (offset >= std::min(a.size(), b.size()) || a[offset] != b[offset])
      ++difference.moved_row_count;
  }
  return difference;
}

StatePair::StatePair(const StateView& a, const StateView& b, const StateDiffOptions& options,
                     std::vector<SchemaNote>& notes)
    : views_{&a, &b}, digests_{options.digest_a, options.digest_b} {
  if (std::ranges::contains(digests_, nullptr)) digests_ = {};
  if (!has_same_text_table()) texts_.emplace(a, b);
  const SchemaDiff schema_diff = diff_schemas(a.schema(), b.schema());
  for (const SchemaMatch& table : schema_diff.tables) {
    if (const auto owner = find_only_owner(table)) {
      notes.push_back({*owner, std::string(table.name)});
      continue;
    }
    const TableInfo& info = a.schema().tables[table.stored_index];
    const TableInfo& other = b.schema().tables[table.current_index];
    if (!are_keys_compatible(info, other)) {
      notes.push_back({SchemaNote::Kind::table_key, info.name});
    } else if (info.kind != TableKind::strings) {
      tables_.push_back(pair_columns(table, info, other, notes));
    }
  }
  link_lists_to_owners();
}

bool StatePair::has_same_text_table() const {
  const auto a = get_view(0).schema().find(text_table);
  const auto b = get_view(1).schema().find(text_table);
  if (!a || !b) return true;
  if (digests_[0] != nullptr) return digests_[0]->tables[*a].hash == digests_[1]->tables[*b].hash;
  return Strings(get_view(0)).get_bytes() == Strings(get_view(1)).get_bytes();
}

void StatePair::link_lists_to_owners() {
  for (TablePair& table : tables_) tables_by_name_[get_info(table, 0).name] = &table;
  for (TablePair& list : tables_) {
    const TableInfo& info = get_info(list, 0);
    const auto found = tables_by_name_.find(info.owner);
    if (info.kind != TableKind::described || found == tables_by_name_.end()) continue;
    TablePair& owner = *found->second;
    if (get_info(owner, 1).name != get_info(list, 1).owner ||
        info.keys != std::max<std::size_t>(get_info(owner, 0).keys, 1) + 1) {
      continue;
    }
    list.owner = &owner;
    owner.lists.push_back(&list);
  }
}

const TablePair* StatePair::find_table(std::string_view name) const {
  const auto found = tables_by_name_.find(name);
  return found == tables_by_name_.end() ? nullptr : found->second;
}

std::vector<std::uint64_t> StatePair::read_column(const ColumnPair& column,
                                                  std::size_t side) const {
  return read_cells(get_view(side), column[side], {0, get_view(side).rows(column[side].table)});
}

void StatePair::for_each_unequal_chunk(const ColumnPair& column, const ChunkVisitor& visit) const {
  const auto [a, b] = column;
  const bool has_hashes =
      digests_[0] != nullptr && !get_info(column, 0).local && !get_info(column, 1).local;
  if (has_hashes && (*digests_[0])[a].hash == (*digests_[1])[b].hash) return;
  const bool has_chunk_hashes = has_hashes && !get_view(0).schema().tables[a.table].is_keyed();
  const std::size_t rows = std::min(get_view(0).rows(a.table), get_view(1).rows(b.table));
  const std::size_t width = get_cell_width(get_info(column, 0).type);
  std::vector<std::uint64_t> buffer(2 * std::min(rows, chunk_rows));
  auto* const scratch = reinterpret_cast<std::byte*>(buffer.data());
  for (std::size_t chunk = 0; chunk < count_chunks(rows); ++chunk) {
    if (has_chunk_hashes &&
        (*digests_[0])[a].get_chunk_hash(chunk) == (*digests_[1])[b].get_chunk_hash(chunk)) {
      continue;
    }
    const RowRange range = get_chunk_range(rows, chunk);
    const std::byte* cells_a = get_view(0).read(a, range, scratch);
    const std::byte* cells_b = get_view(1).read(b, range, scratch + 8 * range.size());
    if (std::memcmp(cells_a, cells_b, range.size() * width) == 0) continue;
    if (!visit(range, cells_a, cells_b)) return;
  }
}

bool StatePair::has_equal_cells(const ColumnPair& column) const {
  bool is_equal = get_view(0).rows(column[0].table) == get_view(1).rows(column[1].table);
  if (is_equal) for_each_unequal_chunk(column, [&](auto...) { return is_equal = false; });
  return is_equal;
}

}  // namespace mka::diff
