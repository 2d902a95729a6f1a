#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/state/rows.hpp>
#include <numeric>
#include <vector>

#include "migrate/cell_conversion.hpp"
#include "migrate/old_state.hpp"
#include "migrate/start_cells.hpp"
#include "repair/order.hpp"

namespace mka::migrate {
namespace {

class StartCopier {
 public:
  StartCopier(OldState& old, StartPass pass)
      : state_(old.state),
        rules_(old.rules),
        game_(old.get_new_game()),
        tracker_(old.start_tracker),
        pass_(pass),
        texts_(state_),
        game_texts_(game_) {
    for (std::size_t table = 0; table < game_.schema().tables.size(); ++table) {
      rows_.push_back(match_table_rows(table));
    }
  }

  void copy_start_values(std::string_view table_name, std::string_view column_name) {
    for (std::size_t table = 0; table < game_.schema().tables.size(); ++table) {
      const TableInfo& info = game_.schema().tables[table];
      if (!table_name.empty() && info.name != table_name) continue;
      const auto stored = state_.schema().find(info.name);
      if (!stored || state_.schema().tables[*stored].kind != info.kind) continue;
      if (info.is_keyed() && info.kind != TableKind::timer) copy_entries(table, *stored);
      for (std::size_t column = 0; info.kind == TableKind::fixed && column < info.columns.size();
           ++column) {
        const std::string& name = info.columns[column].name;
        if (!column_name.empty() && name != column_name) continue;
        const auto found = state_.schema().tables[*stored].find(name);
        if (found) copy_column({table, column}, {*stored, *found});
      }
    }
    texts_.store(state_);
  }

 private:
  /// Returns the state's row for each row of the fixed `table` of the new game.
  std::vector<std::size_t> match_table_rows(std::size_t table, std::size_t depth = 0) const {
    const TableInfo& info = game_.schema().tables[table];
    const auto stored = state_.schema().find(info.name);
    if (info.kind != TableKind::fixed || !stored) return {};
    const auto& names = state_.schema().tables[*stored].row_names;
    if (!info.row_names.empty() && names.size() == state_.rows(*stored)) {
      return match_names(info.row_names, names);
    }
    std::vector<std::size_t> matches(std::min(game_.rows(table), state_.rows(*stored)));
    std::iota(matches.begin(), matches.end(), std::size_t{0});
    const auto key = state_.schema().tables[*stored].find_group_key();
    const auto groups =
        key ? game_.schema().find(state_.schema()[{*stored, *key}].target) : std::nullopt;
    if (!groups || *groups == table || depth == game_.schema().tables.size()) return matches;
    // Unnamed rows are sorted by their key, and the new game has its groups in the current order.
    std::map<std::uint64_t, std::size_t> group_positions;
    for (const std::size_t group : match_table_rows(*groups, depth + 1)) {
      group_positions.emplace(group, group_positions.size());
    }
    std::ranges::sort(matches, {}, [&](std::size_t row) {
      const auto position = group_positions.find(state_.get({*stored, *key}, row));
      return std::pair(position == group_positions.end() ? no_row : position->second, row);
    });
    return matches;
  }

  /// A variable's or relation's rows, grouped by the key of their `CellAddress`.
  using Entries = std::map<RowKey, std::vector<std::vector<std::uint64_t>>>;

  bool should_copy(const CellAddress& cell) const {
    return pass_ == StartPass::last ? tracker_.requires_start_value(cell)
                                    : tracker_.is_start_cell(cell);
  }

  /// Throws if a migration has used `cell`, whose start value is not zero, as zero.
  void require_unused(const CellKey& cell) const {
    const auto use = tracker_.new_column_uses.find(cell);
    if (pass_ == StartPass::last && use != tracker_.new_column_uses.end())
      throw make_new_column_error(cell, use->second);
  }

  std::uint64_t apply_probe(const CellKey& cell, ColumnRef column, std::uint64_t raw) const {
    const Probe& probe = tracker_.get_probe();
    if (probe.kind != Probe::Kind::raw_start_cells) return raw;
    return probe.get_other_value(cell, state_.schema()[column], raw);
  }

  static std::uint64_t hash_entries(const std::vector<std::vector<std::uint64_t>>& entries) {
    std::uint64_t hash = 0;
    for (const auto& entry : entries) hash = combine_hashes(hash, entry.back());
    return hash;
  }

  /// Returns a cell of the new game as the state stores it, or nothing if it can't.
  std::optional<std::uint64_t> convert_start_value(ColumnRef from, ColumnRef to,
                                                   std::uint64_t raw) {
    const ColumnInfo& source = game_.schema()[from];
    const ColumnInfo& stored = state_.schema()[to];
    if (source.target != stored.target) return std::nullopt;
    if (!source.target.empty()) {
      if (source.type == Type::id && raw == 0) return 0;
      const auto& rows = rows_[game_.schema().table_named(source.target)];
      const auto row = find_referenced_row(source.type, raw);
      if (!row || *row >= rows.size() || rows[*row] == no_row) return std::nullopt;
      return make_row_reference(stored.type, rows[*row]);
    }
    if (!are_compatible(source, stored)) return convert_cell(source.type, stored.type, raw);
    return source.type == Type::text ? texts_.intern(game_texts_.at(raw))
                                     : encode_cell(state_, to, source, raw, rules_);
  }

  /// Throws in the last pass, for the start value `raw` that `to` cannot represent.
  /// `conform_to_schema` reports incompatible types instead.
  void throw_if_unrepresentable(ColumnRef from, ColumnRef to, std::uint64_t raw) const {
    const ColumnInfo& source = game_.schema()[from];
    const ColumnInfo& stored = state_.schema()[to];
    if (pass_ != StartPass::last || !source.target.empty() || !are_compatible(source, stored))
      return;
    throw Error(ErrorKind::incompatible,
                std::format("{} starts as {} in a new row, which the save's {} can't hold",
                            game_.schema().format_column_name(from), format_cell(source.type, raw),
                            get_type_name(stored.type)),
                "Declare a migration that gives the column its new type first");
  }

  void copy_column(ColumnRef from, ColumnRef to) {
    const ColumnInfo& source = game_.schema()[from];
    if (source.index_table.empty() && state_.schema().tables[to.table].row_names.empty()) return;
    const auto& rows = rows_[from.table];
    const auto cells = read_cells(game_, from, {0, rows.size()});
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (rows[row] == no_row) continue;
      const CellAddress cell = get_cell_address(state_.schema(), to, rows[row]);
      if (cells[row] != 0) require_unused(cell.key);
      if (!should_copy(cell)) continue;
      auto raw = convert_start_value(from, to, cells[row]);
      if (!raw) throw_if_unrepresentable(from, to, cells[row]);
      tracker_.set_representable(
          cell.key, raw || (!source.target.empty() && source.target == state_.schema()[to].target));
      raw = apply_probe(cell.key, to, raw.value_or(0));
      const std::uint64_t present = state_.get(to, rows[row]);
      if (pass_ == StartPass::after_raw_access && present != raw &&
          tracker_.record_raw_change(cell, present))
        continue;
      state_.set(to, rows[row], *raw);
    }
  }

  CellAddress get_address(std::size_t table, std::span<const std::uint64_t> entry) const {
    const bool has_second_key = state_.schema().tables[table].get_key_column_count() == 2;
    return get_entry_address(state_.schema(), table, {entry[0], has_second_key ? entry[1] : 0});
  }

  Entries read_start_entries(std::size_t table, std::size_t stored) {
    const TableInfo& info = game_.schema().tables[table];
    std::vector<std::vector<std::uint64_t>> columns;
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      columns.push_back(read_cells(game_, {table, column}, {0, game_.rows(table)}));
    }
    Entries entries;
    for (std::size_t row = 0; row < game_.rows(table); ++row) {
      std::vector<std::uint64_t> entry;
      const auto append_cells = [&](std::size_t end) {
        for (std::size_t column = entry.size(); column < end; ++column) {
          const std::uint64_t value = columns[column][row];
          const auto raw = convert_start_value({table, column}, {stored, column}, value);
          if (!raw) return throw_if_unrepresentable({table, column}, {stored, column}, value);
          entry.push_back(*raw);
        }
      };
      append_cells(info.get_key_column_count());
      if (entry.size() < info.get_key_column_count()) continue;
      const CellAddress cell = get_address(stored, entry);
      require_unused(cell.key);
      if (!should_copy(cell)) continue;
      append_cells(columns.size());
      const ColumnInfo& value = info.columns.back();
      tracker_.set_representable(
          cell.key, entry.size() == columns.size() ||
                        (!value.target.empty() &&
                         value.target == state_.schema().tables[stored].columns.back().target));
      if (entry.size() < columns.size()) continue;
      if (info.find("value"))
        entry.back() = apply_probe(cell.key, {stored, entry.size() - 1}, entry.back());
      entries[cell.key.row].push_back(std::move(entry));
    }
    return entries;
  }

  void copy_entries(std::size_t table, std::size_t stored) {
    const TableInfo& info = state_.schema().tables[stored];
    const TableInfo& source = game_.schema().tables[table];
    if (info.variable != source.variable || info.columns.size() != source.columns.size()) return;
    if (!has_named_key(state_.schema(), info)) return;
    // Widening a column now leaves the cells that are converted below valid.
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      const Type type = source.columns[column].type;
      if (is_integer(type) && is_integer(info.columns[column].type) &&
          get_cell_width(type) > get_cell_width(info.columns[column].type)) {
        try_change_type(state_, {stored, column}, type);
      }
    }
    Entries entries = read_start_entries(table, stored);
    Entries present_entries;
    std::vector<bool> is_removed(state_.rows(stored));
    std::vector<std::uint64_t> entry(info.columns.size());
    for (std::size_t row = 0; row < is_removed.size(); ++row) {
      for (std::size_t column = 0; column < entry.size(); ++column) {
        entry[column] = state_.get({stored, column}, row);
      }
      const CellAddress cell = get_address(stored, entry);
      if (!tracker_.is_start_cell(cell)) {
        entries.erase(cell.key.row);  // Raw access may have filled a new table.
        continue;
      }
      is_removed[row] = true;
      present_entries[cell.key.row].push_back(entry);
      entries.try_emplace(cell.key.row);
    }
    for (const auto& [key, start_rows] : entries) {
      const auto& present_rows = present_entries[key];
      const bool is_retained =
          pass_ == StartPass::after_raw_access && present_rows != start_rows &&
          tracker_.record_raw_change(get_entry_address(state_.schema(), stored, key),
                                     hash_entries(present_rows));
      for (const auto& cells : is_retained ? present_rows : start_rows) {
        const std::size_t row = state_.rows(stored);
        state_.resize(stored, row + 1);
        for (std::size_t column = 0; column < cells.size(); ++column) {
          state_.set({stored, column}, row, cells[column]);
        }
      }
    }
    repair::restore_order(state_, stored, is_removed);
  }

  Snapshot& state_;
  const Definition& rules_;
  const StateView& game_;
  StartTracker& tracker_;
  StartPass pass_;
  Strings texts_;
  Strings game_texts_;
  std::vector<std::vector<std::size_t>> rows_;
};

/// Returns whether `table` has a new column whose cells belong to named rows.
bool has_new_named_column(const OldState& old, const TableInfo& table) {
  return std::ranges::any_of(table.columns, [&](const ColumnInfo& column) {
    const bool is_named = table.is_keyed()
                              ? !get_target_row_names(old.rules.schema, column).empty()
                              : !table.row_names.empty() || !column.index_table.empty();
    const CellKey key{table.name, table.is_keyed() ? "" : column.name, {}};
    return is_named && old.start_tracker.is_new_column(key.get_column_path());
  });
}

}  // namespace

void apply_start_values(OldState& old, StartPass pass, std::string_view table,
                        std::string_view column) {
  const auto has_new_column = [&](const TableInfo& info) {
    return has_new_named_column(old, info);
  };
  if (old.start_tracker.has_new_rows() || !old.start_tracker.new_column_uses.empty() ||
      (pass == StartPass::last && std::ranges::any_of(old.rules.schema.tables, has_new_column))) {
    StartCopier(old, pass).copy_start_values(table, column);
  }
}

}  // namespace mka::migrate
