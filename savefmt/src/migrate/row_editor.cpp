#include "migrate/row_editor.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <utility>
#include <vector>

#include "repair/order.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {

std::uint64_t RowEditor::create_entity(std::size_t stored) {
  const ColumnRef slots = get_companion_column(stored, TableKind::slots);
  const ColumnRef free = get_companion_column(stored, TableKind::free_slots);
  std::size_t slot = state_.rows(slots.table);
  if (const std::size_t count = state_.rows(free.table); count > 0) {
    slot = static_cast<std::size_t>(state_.get(free, count - 1));
    state_.resize(free.table, count - 1);
  } else {
    append_row(slots.table);
  }
  if (slot >= state_.rows(slots.table))
    throw Error(ErrorKind::game,
                std::format("the free list of {} contains slot {}, but there are only {} slots",
                            get_table_info(stored).name, slot, state_.rows(slots.table)));
  // As in a step: the slot freed last is reused, and its generation wraps past zero.
  const std::uint32_t generation = std::max(get_id_generation(state_.get(slots, slot) + 1), 1U);
  state_.set(slots, slot, generation);
  const std::uint64_t id = make_id(static_cast<std::uint32_t>(slot), generation);
  Index& rows = get_index(stored);
  const std::size_t row = rows[{id, 0}] = append_row(stored);
  state_.set({stored, 0}, row, id);
  return id;
}

std::size_t RowEditor::append_row(std::size_t table) {
  state_.resize(table, state_.rows(table) + 1);
  return state_.rows(table) - 1;
}

RowEditor::Index& RowEditor::get_index(std::size_t table) {
  const auto [entry, is_new] = indices_.try_emplace(table);
  if (!is_new) return entry->second;
  const std::vector<RowKey> keys = read_row_keys(state_, table);
  for (std::size_t row = 0; row < keys.size(); ++row) entry->second.emplace(keys[row], row);
  return entry->second;
}

ColumnRef RowEditor::get_companion_column(std::size_t table, TableKind kind) const {
  return {state_.schema().find_companion(table, kind).value(), 0};
}

/// Calls `visit(column, row)` for each cell that refers to an entity pending deletion, in the
/// columns with `rule`.
template <class Visit>
void RowEditor::for_each_dependent(OnDelete rule, const Visit& visit) {
  for (const ColumnRef column : list_column_refs(state_.schema())) {
    const auto deleted_ids = pending_deletions_.find(state_.schema()[column].target);
    if (state_.schema()[column].on_delete != rule || deleted_ids == pending_deletions_.end())
      continue;
    for (std::size_t row = 0; row < state_.rows(column.table); ++row) {
      if (deleted_ids->second.contains(state_.get(column, row))) visit(column, row);
    }
  }
}

/// Uses the same order as a step: cascade transitively, archive, then clear references.
void RowEditor::apply_deletions() {
  for (bool has_new_deletions = !pending_deletions_.empty();
       std::exchange(has_new_deletions, false);) {
    for_each_dependent(OnDelete::cascade, [&](ColumnRef column_ref, std::size_t row) {
      const std::size_t table = column_ref.table;
      const std::uint64_t first = state_.get({table, 0}, row);
      if (get_table_info(table).is_keyed()) {
        const bool has_two_keys = get_table_info(table).get_key_column_count() == 2;
        get_index(table).erase({first, has_two_keys ? state_.get({table, 1}, row) : 0});
      } else if (pending_deletions_[get_table_info(table).name].insert(first).second) {
        has_new_deletions = true;
      }
    });
  }
  for (const auto& [name, deleted_ids] : pending_deletions_) {
    const std::size_t table = state_.schema().table_named(name);
    const ColumnRef free = get_companion_column(table, TableKind::free_slots);
    for (const std::uint64_t id : deleted_ids) {
      archive_row(table, get_index(table).at({id, 0}));
      state_.set(free, append_row(free.table), get_id_slot(id));
      get_index(table).erase({id, 0});
    }
  }
  for_each_dependent(OnDelete::clear, [&](ColumnRef column_ref, std::size_t row) {
    if (get_table_info(column_ref.table).kind == TableKind::dynamic)
      get_index(column_ref.table);  // It may need regrouping.
    state_.set(column_ref, row, 0);
  });
  pending_deletions_.clear();
}

void RowEditor::archive_row(std::size_t table, std::size_t row) {
  const auto records = state_.schema().find_companion(table, TableKind::archive);
  if (!records) return;
  const std::size_t record = append_row(*records);
  for (std::size_t column = 0; column < get_table_info(*records).columns.size(); ++column) {
    const ColumnInfo& archived_column = get_table_info(*records).columns[column];
    if (const auto own = get_table_info(table).find(archived_column.name)) {
      state_.set({*records, column}, record, state_.get({table, *own}, row));
    }
  }
  state_.set({*records, 1}, record, read_clock(state_).step);
}

std::size_t RowEditor::insert_entry(std::size_t table, RowKey key) {
  const auto [entry, is_new] = get_index(table).try_emplace(key);
  if (!is_new) return entry->second;
  entry->second = append_row(table);
  state_.set({table, 0}, entry->second, key.first);
  if (get_table_info(table).get_key_column_count() == 2)
    state_.set({table, 1}, entry->second, key.second);
  return entry->second;
}

void RowEditor::copy_row(std::size_t table, std::size_t source, std::size_t destination) {
  for (std::size_t column = count_identifying_columns(get_table_info(table));
       column < get_table_info(table).columns.size(); ++column) {
    state_.set({table, column}, destination, state_.get({table, column}, source));
  }
}

std::uint64_t RowEditor::copy_entity(std::size_t table, std::uint64_t id) {
  const std::uint64_t copy = create_entity(table);
  copy_row(table, get_index(table).at({id, 0}), get_index(table).at({copy, 0}));
  for (std::size_t keyed = 0; keyed < state_.schema().tables.size(); ++keyed) {
    if (!get_table_info(keyed).is_keyed()) continue;
    const bool is_owner = get_table_info(keyed).columns[0].target == get_table_info(table).name;
    const bool is_target = get_table_info(keyed).kind == TableKind::relation &&
                           get_table_info(keyed).columns[1].target == get_table_info(table).name;
    if (!is_owner && !is_target) continue;
    const Index& rows = get_index(keyed);
    std::vector<std::pair<RowKey, std::size_t>> entries;
    const auto end = is_target ? rows.end() : rows.upper_bound({id, UINT64_MAX});
    for (auto entry = is_target ? rows.begin() : rows.lower_bound({id, 0}); entry != end; ++entry) {
      RowKey key = entry->first;
      if (is_owner && key.first == id) key.first = copy;
      if (is_target && key.second == id) key.second = copy;
      if (key != entry->first) entries.emplace_back(key, entry->second);
    }
    for (const auto& [key, row] : entries) copy_row(keyed, row, insert_entry(keyed, key));
  }
  return copy;
}

void RowEditor::destroy_entity(std::size_t table, std::uint64_t id) {
  if (get_index(table).contains({id, 0})) pending_deletions_[get_table_info(table).name].insert(id);
}

bool RowEditor::is_destroyed(const std::string& table, std::uint64_t id) const {
  const auto ids = pending_deletions_.find(table);
  return ids != pending_deletions_.end() && ids->second.contains(id);
}

void RowEditor::restore_order() {
  for (const auto& [table, rows] : std::exchange(indices_, {})) {
    if (get_table_info(table).kind == TableKind::archive) continue;
    std::vector<bool> removed(state_.rows(table), true);
    for (const auto& entry : rows) removed[entry.second] = false;
    repair::restore_order(state_, table, removed);
  }
}

}  // namespace mka::migrate
