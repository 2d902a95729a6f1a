#include "migrate/written_back.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/struct_binding.hpp>
#include <mka/error.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <set>
#include <string>

#include "migrate/loaded_rows.hpp"

namespace mka::migrate {
namespace {

Error make_write_back_error(const std::string& member) {
  return {ErrorKind::game,
          std::format("it is intact, but {} differs from its saved value after loading", member),
          "Describe it so that it can be written, and do not change it in the load hook"};
}

/// A cell whose value is `input` in `row` of the state, and `loaded` in the game.
struct CellChange {
  ColumnRef column;
  std::size_t row = 0;
  std::uint64_t input = 0;
  std::uint64_t loaded = 0;
};

std::string format_change(const StateView& state, const Simulation& game,
                          const CellChange& change) {
  const std::size_t table = change.column.table;
  return std::format("{} differs from its saved value after loading: in {}, {} became {}",
                     state.schema().format_column_name(change.column),
                     format_row_identity(state, table, read_row_identity(state, table, change.row)),
                     abbreviate_text(cell_text(state, change.column, change.input)),
                     abbreviate_text(cell_text(game, change.column, change.loaded)));
}

bool is_table_equal(const StateView& state, std::size_t table, const Simulation& game) {
  return compute_table_digest(state, table, game.workers()).hash ==
         game.digest().tables[table].hash;
}

/// Returns whether `table` is a list within rows that are new, whose items the game makes.
bool has_new_owners(const Schema& schema, std::size_t table, const UnsetCells& unset) {
  const auto owner = schema.find(schema.tables[table].owner);
  return owner && (unset.tables.contains(*owner) || has_new_owners(schema, *owner, unset));
}

/// Returns whether the container of `table`, or one that contains it, decides the order of its
/// rows.
bool has_derived_order(const Definition& rules, std::size_t table) {
  const auto owner = rules.schema.find(rules.schema.tables[table].owner);
  return rules.table_options[table].derives_order || (owner && has_derived_order(rules, *owner));
}

/// Throws unless the rows that share an object in `state` share one in `game`. The objects' numbers
/// may differ, as a migration may have removed or reordered their owners.
void require_same_sharing(const StateView& state, const Simulation& game, LoadedRows& rows) {
  std::map<std::uint64_t, std::uint64_t> loaded_numbers;
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    const TableInfo& info = state.schema().tables[table];
    if (!is_sharing_list(info)) continue;
    const std::vector<std::size_t>& match = rows.get_matches(table);
    const auto input = read_cells(state, {table, info.keys}, {0, match.size()});
    const auto loaded = read_cells(game, {table, info.keys}, {0, game.rows(table)});
    for (std::size_t row = 0; row < match.size(); ++row) {
      const std::uint64_t number = match[row] == no_row ? 0 : loaded[match[row]];
      const auto [first, is_new] = loaded_numbers.emplace(input[row], number);
      if (!is_new && (number == 0 || number != first->second))
        throw make_write_back_error(info.name);
    }
  }
}

/// Calls `on_row_change(table)` for each table whose rows `game` doesn't have, and
/// `on_cell_change(change)` for each changed cell of the other tables.
template <class OnRowChange, class OnCellChange>
void visit_changes(const StateView& state, const Schema& stored, const UnsetCells& unset,
                   const Simulation& game, LoadedRows& rows, const OnRowChange& on_row_change,
                   const OnCellChange& on_cell_change) {
  const StructBinding* binding = find_struct_binding(game.definition());
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    const TableInfo& info = state.schema().tables[table];
    if (is_sharing_list(info)) continue;
    const auto old = stored.find(info.name);
    if (info.kind != TableKind::described || !old || is_table_equal(state, table, game)) continue;
    const std::vector<std::size_t>& match = rows.get_matches(table);
    if (std::ranges::contains(match, no_row) ||
        (match.size() != game.rows(table) && !has_new_owners(state.schema(), table, unset))) {
      on_row_change(info);
      continue;
    }
    for (std::size_t column = info.keys; column < info.columns.size(); ++column) {
      const auto old_column = stored.tables[*old].find(info.columns[column].name);
      if (!old_column) continue;
      // Where an arm of a union is not in use its cells are zero, even if that number was
      // renumbered.
      const bool is_translated = stored[{*old, *old_column}].names != info.columns[column].names;
      const auto input = rows.read_input_cells({table, column});
      const auto loaded = read_cells(game, {table, column}, {0, game.rows(table)});
      for (std::size_t row = 0; row < match.size(); ++row) {
        const std::uint64_t cell = loaded[match[row]];
        if (cell == input[row] || unset.contains({table, column}, row)) continue;
        if (is_translated && binding != nullptr &&
            !binding->has_member(game, {table, column}, match[row]))
          continue;
        on_cell_change(CellChange{{table, column}, row, input[row], cell});
      }
    }
  }
}

}  // namespace

void require_written_back(const StateView& state, const Schema& stored, const UnsetCells& unset,
                          const Simulation& game) {
  LoadedRows rows(state, stored, unset, game);
  require_same_sharing(state, game, rows);
  visit_changes(
      state, stored, unset, game, rows,
      [](const TableInfo& table) { throw make_write_back_error(table.name); },
      [&](const CellChange& change) {
        throw Error(
            ErrorKind::game, "it is intact, but " + format_change(state, game, change),
            "Make the member wide enough and writable, and do not change it in the load hook");
      });
}

void check_salvaged_load(const StateView& state, const Schema& stored, const UnsetCells& unset,
                         const Simulation& game, Notes& notes) {
  LoadedRows rows(state, stored, unset, game);
  const StructBinding* binding = find_struct_binding(game.definition());
  std::set<ColumnRef> changed_columns;
  visit_changes(
      state, stored, unset, game, rows,
      [&](const TableInfo& table) {
        notes.push_back("the game changed the salvaged rows of " + table.name);
      },
      [&](const CellChange& change) {
        // A lost cell is zero, which a setter may reject.
        if (change.input != 0 && binding != nullptr && binding->has_setter(change.column)) {
          throw Error(ErrorKind::game, format_change(state, game, change),
                      "Make the member wide enough, or salvage the file with an older save");
        }
        if (changed_columns.insert(change.column).second)
          notes.push_back("in the salvaged state, " + format_change(state, game, change));
      });
}

void require_derived_order(const StateView& state, const Definition& rules, const Simulation& game,
                           Notes& notes) {
  const std::size_t note_count = notes.size();
  bool has_other_change = false;
  for (std::size_t table = 0; table < rules.schema.tables.size(); ++table) {
    if (is_table_equal(state, table, game)) continue;
    has_other_change = has_other_change || !has_derived_order(rules, table);
    notes.push_back(std::format("put the rows of {} in the order that its container has now",
                                rules.schema.tables[table].name));
  }
  if (!has_other_change && notes.size() > note_count) return;
  throw Error(
      ErrorKind::game, "it is intact, but the game changed its state while loading it",
      {"Do not write state in the game's load hooks; an audit names the column", Advice::audit});
}

}  // namespace mka::migrate
