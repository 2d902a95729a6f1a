#include "migrate/old_state.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/rows.hpp>
#include <utility>

#include "container/frame.hpp"
#include "migrate/cell_conversion.hpp"

namespace mka::migrate {
namespace {

/// Throws if the stored settings request fixed tables far larger than `state`, so that a small file
/// cannot cause a large allocation.
void require_bounded_tables(const Snapshot& state, const Definition& rules) {
  std::uint64_t bytes = 0;
  for (std::size_t table = 0; table < rules.schema.tables.size(); ++table) {
    const TableInfo& info = rules.schema.tables[table];
    if (info.kind != TableKind::fixed || !info.row_names.empty()) continue;
    for (const ColumnInfo& column : info.columns) {
      bytes += std::uint64_t{rules.table_options[table].rows} * get_cell_width(column.type);
    }
  }
  if (bytes / 64 <= state_bytes(state) || bytes <= container::get_max_cell_bytes(0)) return;
  throw Error(
      ErrorKind::incompatible,
      std::format("its settings require {} bytes of tables, far more than it contains", bytes),
      "Use the release that wrote the save");
}

std::vector<std::string> list_missing_names(const std::vector<std::string>& names,
                                            const TableInfo& table) {
  const auto match = match_names(names, table.row_names);
  std::vector<std::string> missing_names;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (match[index] == no_row) missing_names.push_back(names[index]);
  }
  return missing_names;
}

}  // namespace

std::size_t OldState::get_or_add_table(std::string_view name) {
  if (const auto stored = state.schema().find(name)) return *stored;
  const std::size_t current = rules.schema.table_named(name);
  TableInfo info = rules.schema.tables[current];
  // Named rows are appended later, with their start values.
  const bool has_names = !std::exchange(info.row_names, {}).empty();
  const std::size_t added = state.add_table(info);
  if (info.is_keyed()) start_tracker.add_column(info.name);
  for (const ColumnInfo& column : info.columns) {
    if (info.kind != TableKind::fixed) break;
    start_tracker.add_column(CellKey{info.name, column.name, {}}.get_column_path());
  }
  if (info.kind == TableKind::fixed && !has_names) {
    require_bounded_tables(state, rules);
    state.resize(added, rules.table_options[current].rows);
  }
  if (info.kind != TableKind::slots && info.kind != TableKind::free_slots) {
    notes.push_back("added " + info.name);
  }
  for (const TableKindTraits& kind : table_kind_traits) {
    if (!kind.is_companion) continue;
    if (const auto companion = rules.schema.find_companion(current, kind.value)) {
      get_or_add_table(rules.schema.tables[*companion].name);
    }
  }
  for (const ColumnInfo& column : info.columns) {
    if (!column.target.empty()) get_or_add_table(column.target);
  }
  return added;
}

ColumnRef OldState::get_or_add_column(std::size_t table_index, const ColumnInfo& info) {
  if (const auto stored = state.schema().tables[table_index].find(info.name)) {
    return {table_index, *stored};
  }
  if (!info.target.empty()) get_or_add_table(info.target);
  const TableInfo& owner = state.schema().tables[table_index];
  if (find_array_columns(owner, get_array_prefix(info.name)).empty()) {
    start_tracker.add_column(CellKey{owner.name, info.name, {}}.get_column_path());
  }
  const ColumnRef added = state.add_column(table_index, info);
  if (info.index_table.empty())
    notes.push_back("added " + state.schema().format_column_name(added));
  if (const auto archive = state.schema().find_companion(table_index, TableKind::archive);
      archive && !info.local) {
    ColumnInfo record = info;
    record.on_delete = OnDelete::keep;
    record.group_key = false;
    state.add_column(*archive, std::move(record));
  }
  // A new reference defaults to the stored index of the current game's first row.
  const auto names = get_target_row_names(rules.schema, info);
  if (info.type != Type::ref || names.empty()) return added;
  const std::uint64_t first = parse_target_name(state.schema(), info, names[0]).value_or(0);
  for (std::size_t row = 0; row < state.rows(table_index); ++row) state.set(added, row, first);
  return added;
}

void OldState::adopt_names() {
  for (const TableInfo& current : rules.schema.tables) {
    const auto stored =
        current.row_names.empty() ? std::nullopt : state.schema().find(current.name);
    if (!stored || state.rows(*stored) != current.row_names.size()) continue;
    TableInfo& info = state.edit_schema().tables[*stored];
    if (info.kind != TableKind::fixed || !info.row_names.empty()) continue;
    info.row_names = current.row_names;
    adopted_tables.push_back(current.name);
    notes.push_back(std::format("gave the rows of {} their names, in order", current.name));
  }
}

void OldState::append_named_rows(std::size_t table_index, std::span<const std::string> names) {
  const std::string table_name = state.schema().tables[table_index].name;
  for (const std::string& name : names) {
    state.edit_schema().tables[table_index].row_names.push_back(name);
    start_tracker.add_row({table_name, name});
  }
  state.resize(table_index, state.rows(table_index) + names.size());
  // An array retains its stored type, which is the one that the migrations expect.
  for (std::size_t owner = 0; owner < state.schema().tables.size(); ++owner) {
    if (!state.schema().tables[owner].is_entity_table()) continue;
    std::map<std::string, ColumnInfo> arrays;
    for (const ColumnInfo& info : state.schema().tables[owner].columns) {
      if (info.index_table == table_name)
        arrays.try_emplace(std::string(get_array_prefix(info.name)), info);
    }
    for (auto& [array_name, info] : arrays) {
      if (array_name.starts_with('#')) continue;  // A staging column of `TypeChanges`.
      for (const std::string& name : names) {
        info.name = format_element_name(array_name, name);
        get_or_add_column(owner, info);
      }
    }
  }
}

void OldState::add_new_rows() {
  adopt_names();
  bool has_grown = false;
  for (const TableInfo& current : rules.schema.tables) {
    if (current.row_names.empty()) continue;
    const std::size_t stored = get_or_add_table(current.name);
    const TableInfo& info = state.schema().tables[stored];
    if (info.kind != TableKind::fixed || info.row_names.size() != state.rows(stored)) continue;
    const auto names = list_missing_names(current.row_names, info);
    if (names.empty()) continue;
    append_named_rows(stored, names);
    has_grown = true;
    notes.push_back(
        std::format("added to {}, with start values: {}", current.name, format_names(names)));
  }
  if (has_grown) apply_start_values(*this, StartPass::before_access);
}

void OldState::add_intermediate_row(std::size_t table_index, const std::string& name) {
  add_new_rows();
  const TableInfo& info = state.schema().tables[table_index];
  if (info.kind != TableKind::fixed || info.row_names.size() != state.rows(table_index)) return;
  append_named_rows(table_index, std::span(&name, 1));
}

void OldState::reveal_rows(const std::string& table_name, const std::vector<std::string>& names) {
  const std::size_t stored = get_or_add_table(table_name);
  const auto missing_names = list_missing_names(names, state.schema().tables[stored]);
  append_named_rows(stored, missing_names);
  if (!missing_names.empty()) apply_start_values(*this, StartPass::before_access);
  for (const std::string& name : names) start_tracker.reveal_row({table_name, name});
}

std::vector<std::string> OldState::retire_rows(
    const std::string& table_name, std::vector<std::string> names,
    const std::function<bool(const std::string&)>& is_present) {
  const auto try_retire = [&](const std::string& name) {
    const NamedRow row{table_name, name};
    const auto successors = list_successors(rules, row);
    const auto replacement = std::find_if(successors.begin() + 1, successors.end(), is_present);
    if (replacement == successors.end()) {
      return (successors.size() == 1 || removed_rows.is_finally_dropped(row)) &&
             removed_rows.try_retire(state, start_tracker, row, {}, notes);
    }
    reveal_rows(table_name, {*replacement});
    return removed_rows.try_retire(state, start_tracker, row, *replacement, notes);
  };
  // Retiring one row may release its references to another.
  for (bool has_progress = true; has_progress;) has_progress = std::erase_if(names, try_retire) > 0;
  return names;
}

void OldState::retire_unlisted_rows(const std::string& table_name,
                                    const std::set<std::string>& listed) {
  const TableInfo& current = rules.schema.tables[rules.schema.table_named(table_name)];
  const auto is_present = [&](const std::string& name) {
    return listed.contains(name) || current.find_row_by_name(name);
  };
  std::vector<std::string> names =
      state.schema().tables[state.schema().table_named(table_name)].row_names;
  std::erase_if(names, [&](const std::string& name) {
    const NamedRow row{table_name, name};
    return is_present(name) || start_tracker.is_hidden(row) || removed_rows.is_retired(row);
  });
  names = retire_rows(table_name, std::move(names), is_present);
  if (names.empty()) return;
  throw Error(
      ErrorKind::game,
      std::format("declare_rows for {} omits {}, which the save still uses or has values for",
                  table_name, format_names(names)),
      "List it, or declare replace_row or drop_row and merge it in an earlier migration");
}

void OldState::add_named_columns(const TableInfo& current) {
  if (current.is_keyed() && current.kind != TableKind::timer &&
      has_named_key(rules.schema, current))
    get_or_add_table(current.name);
  if (!current.is_entity_table()) return;
  for (const ColumnInfo& info : current.columns) {
    if (current.row_names.empty() && info.index_table.empty()) continue;
    const std::size_t stored = get_or_add_table(current.name);
    if (state.schema().tables[stored].kind == current.kind) get_or_add_column(stored, info);
  }
}

bool OldState::has_only_start_values(ColumnRef column_ref) const {
  const bool is_keyed = state.schema().tables[column_ref.table].is_keyed();
  const std::vector<RowKey> keys = read_row_keys(state, column_ref.table);
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const CellAddress cell = is_keyed
                                 ? get_entry_address(state.schema(), column_ref.table, keys[row])
                                 : get_cell_address(state.schema(), column_ref, row);
    const bool is_unwritten =
        !is_keyed && start_tracker.requires_start_value(cell) && state.get(column_ref, row) == 0;
    if (!is_unwritten && !start_tracker.is_start_cell(cell)) return false;
  }
  return true;
}

/// A migration that changes a type may have found nothing to write.
void OldState::adopt_current_types(const TableInfo& current) {
  const auto stored = state.schema().find(current.name);
  if (!stored || current.kind == TableKind::described) return;
  for (std::size_t index = 0; index < state.schema().tables[*stored].columns.size(); ++index) {
    ColumnInfo& info = state.edit_schema().tables[*stored].columns[index];
    const auto found = current.find(info.name);
    if (!found || are_compatible(info, current.columns[*found]) ||
        !has_only_start_values({*stored, index})) {
      continue;
    }
    info = current.columns[*found];
    state.resize(*stored, state.schema().tables[*stored].is_keyed() ? 0 : state.rows(*stored));
  }
}

void OldState::add_new_content() {
  for (const TableInfo& current : rules.schema.tables) adopt_current_types(current);
  add_new_rows();
  for (const TableInfo& current : rules.schema.tables) add_named_columns(current);
  apply_start_values(*this, StartPass::last);
}

const StateView& OldState::get_new_game() {
  if (!*new_game_) {
    require_bounded_tables(state, rules);
    *new_game_ = rules.create(read_clock(state).seed, {.threads = 1});
  }
  return **new_game_;
}

std::string format_names(std::span<const std::string> names) {
  constexpr std::size_t max_count = 8;
  return format_list(names, max_count);
}

}  // namespace mka::migrate
