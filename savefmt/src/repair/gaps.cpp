#include <algorithm>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/state/rows.hpp>
#include <optional>
#include <unordered_set>

#include "repair/recovery_state.hpp"
#include "schema_queries.hpp"

namespace mka::repair {
namespace {

/// Marks each text cell as missing if any byte of its string is missing.
void mark_lost_strings(RecoveryState& recovery) {
  const auto texts = recovery.get_schema().find(text_table);
  if (!texts) return;
  const ColumnRef bytes{*texts, 0};
  const std::size_t size = recovery.state.rows(bytes.table);
  std::vector<bool> is_corrupt(size + 1, true);
  for (std::size_t offset = size; offset-- > 1;) {
    if (recovery.is_missing(bytes, offset)) continue;
    is_corrupt[offset] = recovery.state.get(bytes, offset) != 0 && is_corrupt[offset + 1];
  }
  for (const ColumnRef column : list_column_refs(recovery.get_schema())) {
    if (recovery.get_schema()[column].type != Type::text) continue;
    for (std::size_t row = 0; row < recovery.state.rows(column.table); ++row) {
      const auto offset = static_cast<std::size_t>(recovery.state.get(column, row));
      if (offset == 0) continue;
      if (offset >= size || is_corrupt[offset] || recovery.state.get(bytes, offset - 1) != 0)
        recovery.mark_missing(column, {row, row + 1});
    }
  }
  if (size == 0) recovery.state.resize(bytes.table, 1);
  recovery.repair_cell(bytes, 0, 0, "text starts with a zero");
  recovery.repair_cell(bytes, recovery.state.rows(bytes.table) - 1, 0, "text ends with a zero");
}

bool is_described_list(const TableInfo& info) {
  return info.kind == TableKind::described && !info.owner.empty();
}

/// Fills missing cells from the older state's rows with the same keys. Rows that lost their keys
/// are removed, and unmatched older rows are appended if they could be those rows.
class GapFiller {
 public:
  GapFiller(RecoveryState& recovery, const StateView* older)
      : recovery_(recovery), state_(recovery.state), older_(older), strings_(recovery.state) {
    if (older != nullptr) older_strings_.emplace(*older);
  }

  void fill_tables() {
    for (std::size_t table = 0; table < recovery_.get_schema().tables.size(); ++table) {
      const TableInfo& info = recovery_.get_table(table);
      bool has_missing_cells = false;
      for (std::size_t column = 0; column < info.columns.size(); ++column)
        has_missing_cells |= recovery_.has_missing({table, column});
      if (has_missing_cells && info.kind != TableKind::strings) fill_table(table);
    }
    strings_.store(state_);
  }

 private:
  /// Returns the older state's table for `info`, if its rows are compatible. Bookkeeping tables are
  /// rebuilt instead.
  std::optional<std::size_t> find_older_table(const TableInfo& info) const {
    if (older_ == nullptr || get_traits(info.kind).is_bookkeeping) return std::nullopt;
    const auto table = older_->schema().find(info.name);
    if (!table) return std::nullopt;
    const TableInfo& old = older_->schema().tables[*table];
    if (!are_keys_compatible(info, old) || are_names_different(info.row_names, old.row_names))
      return std::nullopt;
    for (std::size_t key = 0; key < count_identifying_columns(info); ++key) {
      if (!has_same_meaning(old.columns[key], info.columns[key])) return std::nullopt;
    }
    // An entry is only usable together with its value.
    for (std::size_t column = 0; info.is_keyed() && column < info.columns.size(); ++column) {
      const auto old_column = old.find(info.columns[column].name);
      if (old_column && !has_same_meaning(old.columns[*old_column], info.columns[column]))
        return std::nullopt;
    }
    return table;
  }

  /// Another release may number rows and enum values differently.
  bool has_same_meaning(const ColumnInfo& old, const ColumnInfo& info) const {
    return old.type == info.type && old.target == info.target &&
           !is_renumbered(old.names, info.names) &&
           !are_names_different(get_target_row_names(older_->schema(), old),
                                get_target_row_names(recovery_.get_schema(), info));
  }

  /// Returns the cells for `info` in the older `table`, if compatible, with text interned in the
  /// recovered state.
  std::optional<std::vector<std::uint64_t>> read_older_cells(std::size_t table,
                                                             const ColumnInfo& info) {
    const auto column = older_->schema().tables[table].find(info.name);
    if (!column) return std::nullopt;
    const ColumnInfo& old = older_->schema()[{table, *column}];
    if (!has_same_meaning(old, info)) return std::nullopt;
    auto cells = read_cells(*older_, {table, *column}, {0, older_->rows(table)});
    if (info.type != Type::text) return cells;
    for (std::uint64_t& raw : cells) raw = strings_.intern(older_strings_->at(raw));
    return cells;
  }

  std::vector<RowKey> read_older_keys(std::size_t table, const TableInfo& info) {
    std::vector<RowKey> keys = read_row_keys(*older_, table);
    if (count_identifying_columns(info) < 2 || info.columns[1].type != Type::text) return keys;
    for (RowKey& key : keys) key.second = strings_.intern(older_strings_->at(key.second));
    return keys;
  }

  /// Removes the rows of `table` that lost a key, and returns the other rows.
  std::vector<std::size_t> remove_keyless_rows(std::size_t table) {
    const std::size_t key_count = count_identifying_columns(recovery_.get_table(table));
    std::vector<std::size_t> retained;
    for (std::size_t row = 0; row < state_.rows(table); ++row) {
      bool is_keyless = false;
      for (std::size_t key = 0; key < key_count; ++key)
        is_keyless |= recovery_.is_missing({table, key}, row);
      if (is_keyless) {
        recovery_.remove_row(table, row, "their ids or keys were lost");
      } else {
        retained.push_back(row);
      }
    }
    return is_described_list(recovery_.get_table(table)) ? remove_truncated_lists(table, retained)
                                                         : retained;
  }

  /// Removes each list whose first items may be lost, because its last key may be a position.
  /// Returns the remaining `rows`.
  std::vector<std::size_t> remove_truncated_lists(std::size_t list,
                                                  const std::vector<std::size_t>& rows) {
    const std::vector<RowKey> keys = read_row_keys(state_, list);
    const auto may_share_owner = [&](std::size_t lost, std::size_t row) {
      for (std::size_t key = 0; key + 1 < recovery_.get_table(list).keys; ++key) {
        if (recovery_.is_missing({list, key}, lost)) return true;
      }
      return keys[lost].first == keys[row].first;
    };
    std::vector<std::size_t> retained;
    for (const std::size_t row : rows) {
      if (row > 0 && recovery_.is_removed(list, row - 1) && may_share_owner(row - 1, row)) {
        recovery_.remove_row(list, row, "the start of their list may have been lost");
      } else {
        retained.push_back(row);
      }
    }
    return retained;
  }

  void fill_table(std::size_t table) {
    const TableInfo& info = recovery_.get_table(table);
    const std::size_t row_count = state_.rows(table);
    const std::vector<std::size_t> retained = remove_keyless_rows(table);
    std::vector<std::size_t> sources(row_count, no_row);  // Each row's row in the older table.
    const auto old = find_older_table(info);
    if (old) {
      const std::vector<RowKey> all_keys = read_row_keys(state_, table);
      std::vector<RowKey> keys;
      for (const std::size_t row : retained) keys.push_back(all_keys[row]);
      const std::vector<RowKey> old_keys = read_older_keys(*old, info);
      const std::vector<std::size_t> match = match_rows(old_keys, keys);
      const auto deleted_ids = find_deleted_ids(table);
      // A list is copied completely or not at all. `RowKey::first` identifies its owner.
      std::unordered_set<std::uint64_t> owners;
      for (const RowKey& key : keys) {
        if (is_described_list(info)) owners.insert(key.first);
      }
      for (std::size_t row = 0; row < match.size(); ++row) {
        if (match[row] != no_row) {
          sources[retained[match[row]]] = row;
        } else if (retained.size() < row_count && !owners.contains(old_keys[row].first) &&
                   may_be_lost(table, old_keys[row], keys, retained, deleted_ids)) {
          sources.push_back(row);
        }
      }
    }
    state_.resize(table, sources.size());
    recovery_.add_row_note(RecoveryAction::borrowed, table, {row_count, sources.size()},
                           "to replace lost rows");
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      const bool should_fill = recovery_.has_missing({table, column}) || sources.size() > row_count;
      if (!should_fill) continue;
      fill_column({table, column}, row_count, sources,
                  old ? read_older_cells(*old, info.columns[column]) : std::nullopt);
    }
  }

  void fill_column(ColumnRef column, std::size_t original_row_count,
                   const std::vector<std::size_t>& sources,
                   const std::optional<std::vector<std::uint64_t>>& cells) {
    for (std::size_t row = 0; row < sources.size(); ++row) {
      const bool is_original_row = row < original_row_count;
      if (is_original_row &&
          (!recovery_.is_missing(column, row) || recovery_.is_removed(column.table, row)))
        continue;
      const bool has_source = cells && sources[row] != no_row;
      if (has_source) state_.set(column, row, (*cells)[sources[row]]);
      if (is_original_row || !has_source)
        recovery_.add_cell_note(has_source ? RecoveryAction::borrowed : RecoveryAction::lost,
                                column, {row, row + 1});
    }
  }

  /// Returns the ids of a dynamic `table` that its archive, free list or slot generations prove to
  /// be deleted.
  std::unordered_set<std::uint64_t> find_deleted_ids(std::size_t table) const {
    std::unordered_set<std::uint64_t> deleted_ids;
    const Schema& schema = recovery_.get_schema();
    if (recovery_.get_table(table).kind != TableKind::dynamic) return deleted_ids;
    if (const auto archive = schema.find_companion(table, TableKind::archive)) {
      for (const RowKey& key : read_row_keys(state_, *archive)) deleted_ids.insert(key.first);
    }
    const ColumnRef free{*schema.find_companion(table, TableKind::free_slots), 0};
    for (std::size_t row = 0; row < state_.rows(free.table); ++row) {
      // Generation 0 matches every id of the slot.
      if (!recovery_.is_missing(free, row)) deleted_ids.insert(state_.get(free, row) << 32);
    }
    const std::size_t slots = *schema.find_companion(table, TableKind::slots);
    for (const RowKey& key :
         read_row_keys(*older_, *find_older_table(recovery_.get_table(table)))) {
      const std::size_t slot = get_id_slot(key.first);
      if (slot >= state_.rows(slots) ||
          (!recovery_.is_missing({slots, 0}, slot) &&
           state_.get({slots, 0}, slot) != get_id_generation(key.first))) {
        deleted_ids.insert(key.first);
      }
    }
    return deleted_ids;
  }

  /// Returns whether the unmatched older row with `key` could be one of the rows whose keys were
  /// lost.
  bool may_be_lost(std::size_t table, RowKey key, const std::vector<RowKey>& keys,
                   const std::vector<std::size_t>& retained,
                   const std::unordered_set<std::uint64_t>& deleted_ids) const {
    const TableInfo& info = recovery_.get_table(table);
    if (!info.is_keyed())
      return !deleted_ids.contains(key.first) && !deleted_ids.contains(key.first >> 32 << 32);
    if (info.kind == TableKind::timer && key.first < step_) return false;  // It has fired.
    if (info.columns[info.get_key_column_count() - 1].type == Type::text) return true;
    // The table is sorted, so `key` must sort into a range of removed rows.
    const auto next = static_cast<std::size_t>(std::ranges::lower_bound(keys, key) - keys.begin());
    const std::size_t first = next == 0 ? 0 : retained[next - 1] + 1;
    return first < (next == retained.size() ? state_.rows(table) : retained[next]);
  }

  RecoveryState& recovery_;
  Snapshot& state_;
  const StateView* older_;
  Strings strings_;
  std::optional<Strings> older_strings_;
  std::uint64_t step_ = read_clock(state_).step;
};

}  // namespace

void fill_gaps(RecoveryState& recovery, const StateView* older) {
  mark_lost_strings(recovery);
  GapFiller(recovery, older).fill_tables();
}

}  // namespace mka::repair
