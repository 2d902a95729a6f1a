#include "repair/described.hpp"

#include <algorithm>
#include <map>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <numeric>
#include <unordered_set>

#include "schema_queries.hpp"

namespace mka::repair {
namespace {

template <class Visit>
void for_each_pooled_cell(const Snapshot& state, const Visit& visit) {
  for (const ColumnRef column : list_column_refs(state.schema())) {
    if (!is_pooled(state.schema()[column].type)) continue;
    for (std::size_t row = 0; row < state.rows(column.table); ++row) visit(column, row);
  }
}

/// Returns the contents of the length-prefixed string table entry at the start of `bytes`, if its
/// length is valid.
std::optional<ByteSpan> parse_string_entry(ByteSpan bytes) {
  std::uint64_t size = 0;
  for (std::size_t index = 0; index < std::min<std::size_t>(bytes.size(), 5); ++index) {
    const auto byte = std::to_integer<std::uint64_t>(bytes[index]);
    size |= (byte & 0x7F) << (7 * index);
    if (byte >= 0x80) continue;
    if (size == 0 || size >= bytes.size() - index) break;
    return bytes.subspan(index + 1, static_cast<std::size_t>(size));
  }
  return std::nullopt;
}

/// Adds the intact entries of the corrupt string table `bytes` to `pool`. Entry boundaries are
/// unknown after a gap, so it tries every offset. A cell is the hash of its string, so a candidate
/// is accepted if a cell of `state` equals its hash.
void search_entries(const Snapshot& state, ByteSpan bytes, StringPool& pool) {
  std::unordered_set<std::uint64_t> unresolved;
  for_each_pooled_cell(
      state, [&](ColumnRef column, std::size_t row) { unresolved.insert(state.get(column, row)); });
  std::uint64_t hash_budget = (std::uint64_t{1} << 28) + 64 * std::uint64_t{bytes.size()};
  while (!bytes.empty()) {
    std::size_t step = 1;
    if (const auto entry = parse_string_entry(bytes); entry && entry->size() <= hash_budget) {
      hash_budget -= entry->size();
      const std::string_view contents(reinterpret_cast<const char*>(entry->data()), entry->size());
      if (unresolved.erase(StringPool::compute_cell(contents)) > 0) {
        pool.add(contents);
        step = static_cast<std::size_t>(entry->data() - bytes.data()) + entry->size();
      }
    }
    bytes = bytes.subspan(step);
  }
}

/// Returns the described tables sorted by key count, so that each owner precedes its lists.
std::vector<std::size_t> list_described_tables(const Schema& schema) {
  std::vector<std::size_t> tables;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    if (schema.tables[table].kind == TableKind::described) tables.push_back(table);
  }
  std::ranges::stable_sort(tables, {},
                           [&](std::size_t table) { return schema.tables[table].keys; });
  return tables;
}

using RowsByIdentity = std::map<RowIdentity, std::size_t>;

RowIdentity get_owner_identity(const StateView& state, std::size_t list, std::size_t row) {
  RowIdentity identity = read_row_identity(state, list, row);
  identity.pop_back();
  return identity;
}

/// Removes the rows of `table` that have a duplicate key or no entry in `owners`, and returns the
/// others. The first duplicate is retained, so original rows take precedence over those from the
/// older save.
RowsByIdentity remove_invalid_rows(RecoveryState& recovery, std::size_t table,
                                   const RowsByIdentity* owners) {
  RowsByIdentity retained;
  for (std::size_t row = 0; row < recovery.state.rows(table); ++row) {
    if (recovery.is_removed(table, row)) continue;
    if (owners != nullptr && !owners->contains(get_owner_identity(recovery.state, table, row))) {
      recovery.remove_row(table, row, "their owner row is missing");
    } else if (!retained.emplace(read_row_identity(recovery.state, table, row), row).second) {
      recovery.remove_row(table, row, "their keys are duplicates");
    }
  }
  return retained;
}

void repair_cells(RecoveryState& recovery, ColumnRef column,
                  const std::vector<RowsByIdentity>& retained) {
  const ColumnInfo& info = recovery.get_schema()[column];
  if (info.type != Type::boolean && info.target.empty()) return;
  const auto target = recovery.get_schema().find(info.target);
  const Type id_type = get_linked_type(recovery.get_schema(), column);
  for (std::size_t row = 0; row < recovery.state.rows(column.table); ++row) {
    const std::uint64_t raw = recovery.state.get(column, row);
    if (raw == 0 || recovery.is_removed(column.table, row)) continue;
    const std::uint64_t id = get_linked_id(raw) & get_cell_mask(id_type);
    if (!target) {
      recovery.repair_cell(column, row, 1, "they were neither true nor false");
    } else if (raw != make_link_from_cell(id_type, id) || !retained[*target].contains({id})) {
      recovery.repair_cell(column, row, 0, "their target row is missing");
    }
  }
}

/// Returns the element count of the arrays of `list` if each row of `owner` has one, or else 0.
std::size_t get_array_length(const RecoveryState& recovery, std::size_t list, std::size_t owner) {
  const std::size_t owner_count = recovery.state.rows(owner);
  const std::size_t row_count = recovery.state.rows(list);
  if (recovery.get_table(list).dimensions.empty() || owner_count == 0 ||
      row_count % owner_count != 0)
    return 0;
  std::size_t quotient = row_count / owner_count;
  for (const Dimension& dimension : recovery.get_table(list).dimensions) {
    if (dimension.length == 0 || quotient % dimension.length != 0) return 0;
    quotient /= dimension.length;
  }
  return quotient == 1 ? row_count / owner_count : 0;
}

}  // namespace

void restore_array_keys(RecoveryState& recovery) {
  constexpr std::string_view reason = "from the length of the array";
  for (const std::size_t list : list_described_tables(recovery.get_schema())) {
    const TableInfo& info = recovery.get_table(list);
    const auto owner = recovery.get_schema().find(info.owner);
    const std::size_t length = owner ? get_array_length(recovery, list, *owner) : 0;
    for (std::size_t key = 0; length > 0 && key < info.keys; ++key) {
      const bool is_own_key = key + 1 == info.keys;
      if (is_own_key && info.columns[key].name != "position") continue;
      for (std::size_t row = 0; row < recovery.state.rows(list); ++row) {
        if (!recovery.is_missing({list, key}, row)) continue;
        const std::size_t owner_row = row / length;
        if (is_own_key || recovery.get_table(*owner).keys == 0) {
          recovery.restore_cell({list, key}, row, is_own_key ? row % length : owner_row, reason);
        } else if (!recovery.is_missing({*owner, key}, owner_row)) {
          recovery.restore_cell({list, key}, row, recovery.state.get({*owner, key}, owner_row),
                                reason);
        }
      }
    }
  }
}

StringPool recover_pool(RecoveryState& recovery, const StateView* older) {
  const auto table = recovery.get_schema().find(string_table);
  if (!table) return {};
  StringPool pool = older != nullptr ? StringPool(*older) : StringPool();
  const bool has_missing_cells = recovery.has_missing({*table, 0});
  const StringPool own = has_missing_cells ? StringPool() : StringPool(recovery.state);
  if (has_missing_cells) search_entries(recovery.state, recovery.state.cells({*table, 0}), pool);
  bool is_complete = true;
  for_each_pooled_cell(recovery.state, [&](ColumnRef column, std::size_t row) {
    const std::uint64_t cell = recovery.state.get(column, row);
    if (const auto contents = own.find(cell)) return pool.add(cell, *contents);
    if (pool.find(cell)) return;
    recovery.mark_missing(column, {row, row + 1});
    is_complete = false;
  });
  if (has_missing_cells && is_complete) {
    recovery.add_cell_note(RecoveryAction::restored, {*table, 0}, {0, recovery.state.rows(*table)},
                           "every referenced string was recovered");
  }
  return pool;
}

void repair_described_tables(RecoveryState& recovery) {
  const std::vector<std::size_t> tables = list_described_tables(recovery.get_schema());
  std::vector<RowsByIdentity> retained(recovery.get_schema().tables.size());
  for (const std::size_t table : tables) {
    const auto owner = recovery.get_schema().find(recovery.get_table(table).owner);
    retained[table] = remove_invalid_rows(recovery, table, owner ? &retained[*owner] : nullptr);
  }
  for (const std::size_t table : tables) {
    for (std::size_t column = 0; column < recovery.get_table(table).columns.size(); ++column) {
      repair_cells(recovery, {table, column}, retained);
    }
  }
}

void group_lists(Snapshot& state) {
  for (const std::size_t list : list_described_tables(state.schema())) {
    const auto owner = state.schema().find(state.schema().tables[list].owner);
    if (!owner) continue;
    RowsByIdentity owners;
    for (std::size_t row = 0; row < state.rows(*owner); ++row) {
      owners.emplace(read_row_identity(state, *owner, row), row);
    }
    std::vector<std::size_t> owner_rows;
    for (std::size_t row = 0; row < state.rows(list); ++row) {
      owner_rows.push_back(owners[get_owner_identity(state, list, row)]);
    }
    std::vector<std::size_t> rows(owner_rows.size());
    std::iota(rows.begin(), rows.end(), std::size_t{0});
    std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return owner_rows[row]; });
    state.select_rows(list, rows);
  }
}

}  // namespace mka::repair
