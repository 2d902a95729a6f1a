// The last migration stage for tables with row names. The state now contains every current row, and
// possibly removed rows. Each table gets a map from stored rows to current rows, in which a removed
// row maps to its replacement. If no reference would dangle, the maps are applied to the rows and
// to every cell that refers to them.

#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/rows.hpp>
#include <numeric>
#include <ranges>

#include "migrate/old_state.hpp"
#include "migrate/row_map.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

class RowMatcher {
 public:
  RowMatcher(OldState& old, const LoadOptions& options)
      : old_(old),
        state_(old.state),
        current_schema_(old.rules.schema),
        replacements_(options.replace),
        merged_(options.merge) {}

  RowProblems match_tables() && {
    require_replaceable();
    old_.add_new_content();
    RowMaps maps;
    for (std::size_t table = 0; table < state_.schema().tables.size(); ++table) {
      if (auto map = map_rows(table)) maps.emplace(table, std::move(*map));
    }
    for (const auto& [table, map] : maps) {
      if (std::ranges::contains(map.new_rows, no_row)) check_dangling_references(table, maps);
    }
    if (!problems_.causes.empty()) return std::move(problems_);
    for (const std::string& name : merged_) {
      merge_replaced_rows(state_, maps, name);
      old_.notes.push_back(std::format("added the replaced rows' {} to their replacements'", name));
    }
    for (const auto& [table, map] : maps) apply_row_map(table, map);
    if (!problems_.causes.empty()) return std::move(problems_);
    // Sorting a table renumbers its rows, which may unsort the tables that are grouped by it.
    for (std::size_t round = 0; round < current_schema_.tables.size() && !maps.empty(); ++round) {
      if (!regroup_fixed_tables()) break;
    }
    return {};
  }

 private:
  void require_replaceable() const {
    for (const auto& [table, old_name, new_name] : replacements_) {
      const auto stored = state_.schema().find(table);
      const TableInfo& current = current_schema_.tables[current_schema_.table_named(table)];
      std::string cause;
      if (!new_name.empty() && !current.find_row_by_name(new_name))
        cause = std::format("the game has no row '{}'", new_name);
      if (current.find_row_by_name(old_name))
        cause = std::format("the game still has '{}'", old_name);
      if (!stored || !state_.schema().tables[*stored].find_row_by_name(old_name)) {
        cause = std::format("it has no row '{}'", old_name);
      }
      if (cause.empty()) continue;
      throw Error(ErrorKind::usage, std::format("{} in {}", cause, table),
                  "Drop a row that the load error lists, or replace it with one that the game has");
    }
  }

  std::optional<RowMap> map_rows(std::size_t table) {
    const TableInfo& info = state_.schema().tables[table];
    const TableInfo* current = find_table_info(current_schema_, info.name);
    if (current == nullptr || !are_names_different(info.row_names, current->row_names))
      return std::nullopt;
    if (info.row_names.size() != state_.rows(table)) {
      problems_ = {
          {std::format("a migration changed the rows of {}, but not their names", info.name)},
          "Leave adding and removing named rows to the load"};
      return std::nullopt;
    }
    RowMap map{match_names(current->row_names, info.row_names),
               match_names(info.row_names, current->row_names)};
    for (std::size_t row = 0; row < map.new_rows.size(); ++row) {
      if (map.new_rows[row] != no_row) continue;
      map.new_rows[row] =
          old_.rules.find_successor_row(*current, info.row_names[row], replacements_)
              .value_or(no_row);
    }
    return map;
  }

  void check_dangling_references(std::size_t index, const RowMaps& maps) {
    constexpr std::size_t max_listed_rows = 8;
    const TableInfo& table = state_.schema().tables[index];
    const RowMap& map = maps.at(index);
    auto users = old_.removed_rows.find_users(state_, index, maps);
    // A row from a newer release is never discarded, even if it is unused.
    const bool is_newer = is_newer_release(state_.identity(), old_.rules.identity);
    for (std::size_t row = 0; is_newer && row < map.new_rows.size(); ++row) {
      if (map.new_rows[row] == no_row) users.try_emplace(row);
    }
    std::size_t listed_count = 0;
    for (const auto& [row, columns] : users) {
      if (listed_count++ == max_listed_rows) {
        problems_.causes.push_back(format_omitted(users.size() - max_listed_rows));
        break;
      }
      problems_.causes.push_back(
          std::format("the game's {} has no row '{}'{}{}", table.name, table.row_names[row],
                      columns.empty() ? "" : ", which is still used by ", format_names(columns)));
      problems_.next = {
          old_.removed_rows.is_finally_dropped({table.name, table.row_names[row]})
              ? "Those cells can't be null. Change or destroy their entities in a migration, "
                "declare replace_row too, or migrate the save and give a replacement"
              : "Declare replace_row, rename_row or drop_row in the game, or migrate the save and "
                "give a replacement",
          Advice::replace_rows};
    }
  }

  /// Reports a problem for the values that a replacement would discard, and a note for those of an
  /// unused row.
  void check_discarded_values(std::size_t table, const RowMap& map) {
    const TableInfo& info = state_.schema().tables[table];
    for (const auto& [row, counts] : old_.removed_rows.count_discarded_values(state_, table, map)) {
      const std::string& name = info.row_names[row];
      Notes columns;
      for (const auto& [column, count] : counts) {
        columns.push_back(std::format("{} ({})", column, format_quantity(count, "value")));
      }
      if (map.new_rows[row] == no_row &&
          list_successors(old_.rules, {info.name, name}).size() == 1) {
        old_.notes.push_back(
            std::format("discarded with row {} of {}: {}", name, info.name, format_names(columns)));
        continue;
      }
      problems_.causes.push_back(std::format("replacing row '{}' of {} would discard {}", name,
                                             info.name, format_names(columns)));
      problems_.next = {
          std::format(
              "In the game, add the values to the replacement's in a migration, discard one "
              "column or element with drop_column, or discard all with "
              "drop_row(\"{}\", \"{}\"); or migrate the save, and merge or drop them",
              info.name, name),
          Advice::replace_rows};
    }
  }

  void renumber_rows(std::size_t table, const RowMap& map) {
    state_.select_rows(table, map.old_rows);
    renumber_references(state_, table, map, old_.notes);
  }

  void apply_row_map(std::size_t table, const RowMap& map) {
    check_discarded_values(table, map);
    const TableInfo stored = state_.schema().tables[table];
    const TableInfo& current = *find_table_info(current_schema_, stored.name);
    const auto& names = current.row_names;
    Notes removed_names;
    for (std::size_t row = 0; row < map.new_rows.size(); ++row) {
      if (!map.is_removed(row)) continue;
      removed_names.push_back(
          stored.row_names[row] +
          (map.new_rows[row] == no_row ? "" : " (replaced by " + names[map.new_rows[row]] + ")"));
    }
    if (!removed_names.empty()) {
      old_.notes.push_back(
          std::format("removed from {}: {}", stored.name, format_names(removed_names)));
      remove_elements(current);
    }
    state_.edit_schema().tables[table].row_names = names;
    renumber_rows(table, map);
    old_.notes.push_back(std::format("matched the rows of {} by their names", stored.name));
  }

  /// Removes the array columns whose element is no longer a row of the table `index`.
  void remove_elements(const TableInfo& index) {
    for (const ColumnRef column : list_column_refs(state_.schema()) | std::views::reverse) {
      const ColumnInfo& info = state_.schema()[column];
      if (info.index_table != index.name) continue;
      if (!index.find_row_by_name(get_element_subscript(info.name))) state_.remove_column(column);
    }
  }

  /// Restores the group key order of each fixed table, and returns whether a row moved. Unnamed
  /// rows are sorted. Named rows have fixed indices, so their keys, which only start routines
  /// write, are copied from a new game.
  bool regroup_fixed_tables() {
    bool has_moved = false;
    for (std::size_t table = 0; table < state_.schema().tables.size(); ++table) {
      const TableInfo& info = state_.schema().tables[table];
      const TableInfo* current = find_table_info(current_schema_, info.name);
      const auto key = info.kind == TableKind::fixed ? info.find_group_key() : std::nullopt;
      if (!key || current == nullptr || !current->find_group_key()) continue;
      const auto keys = read_cells(state_, {table, *key}, {0, state_.rows(table)});
      if (std::ranges::is_sorted(keys)) continue;
      if (!info.row_names.empty()) {
        if (info.row_names == current->row_names) copy_start_keys({table, *key}, *current);
        continue;
      }
      RowMap map{std::vector<std::size_t>(keys.size()), std::vector<std::size_t>(keys.size())};
      std::iota(map.old_rows.begin(), map.old_rows.end(), std::size_t{0});
      std::ranges::stable_sort(map.old_rows, {}, [&](std::size_t row) { return keys[row]; });
      for (std::size_t row = 0; row < keys.size(); ++row) map.new_rows[map.old_rows[row]] = row;
      renumber_rows(table, map);
      old_.notes.push_back("sorted " + info.name + " by its key again");
      has_moved = true;
    }
    return has_moved;
  }

  void copy_start_keys(ColumnRef key, const TableInfo& current) {
    if (current.columns[*current.find_group_key()] != state_.schema()[key]) return;
    copy_cells(old_.get_new_game(),
               current_schema_.column_named(current.name, state_.schema()[key].name),
               {0, current.row_names.size()}, state_.cells(key).data());
    old_.notes.push_back("took " + state_.schema().format_column_name(key) +
                         " from a new game, because rows have changed their groups");
  }

  OldState& old_;
  Snapshot& state_;
  const Schema& current_schema_;
  const std::vector<RowSuccessor>& replacements_;
  const std::vector<std::string>& merged_;
  RowProblems problems_;
};

}  // namespace

RowProblems match_named_rows(OldState& old, const LoadOptions& options) {
  return RowMatcher(old, options).match_tables();
}

}  // namespace mka::migrate
