#include "migration/row_tree.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/state/unset_cells.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <utility>

namespace mka::attached {
namespace {

/// Returns 0 unless the rows of each container of `table` are the elements of an array.
std::size_t count_array_elements(const TableInfo& table) {
  std::size_t element_count = table.dimensions.empty() ? 0 : 1;
  for (const Dimension& dimension : table.dimensions) element_count *= dimension.length;
  return element_count;
}

}  // namespace

void replace_column(Snapshot& state, ColumnRef column, ColumnInfo info,
                    const std::vector<std::uint64_t>& cells) {
  state.edit_schema().tables[column.table].columns[column.column] = std::move(info);
  state.resize(column.table, cells.size());  // Fits the column's memory to its new width.
  for (std::size_t row = 0; row < cells.size(); ++row) state.set(column, row, cells[row]);
}

void mark_unset(Snapshot& state, ColumnRef column, std::size_t row, bool is_unset) {
  auto mask = find_unset_mask(state.schema(), column);
  if (!mask && is_unset) mask = add_unset_mask(state, column);
  if (mask) state.set(*mask, row, is_unset ? 1 : 0);
}

RowTree::RowTree(Snapshot& state, const AttachedDefinition& game) : state_(state), game_(game) {
  // A list has more keys than its owner.
  for (std::size_t key_count = 0; key_count <= max_keys; ++key_count) {
    for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
      const TableInfo& info = get_info(table);
      if (info.kind == TableKind::described && info.keys == key_count) track_table(table);
    }
  }
  for (const ColumnRef column : list_pointer_columns()) convert_links_to_row_numbers(column);
}

void RowTree::track_table(std::size_t table) {
  tables_.resize(state_.schema().tables.size());
  tracked_.push_back(table);
  const TableInfo& info = get_info(table);
  Table& tracked = tables_[table];
  if (!info.owner.empty()) {
    tracked.owner = state_.schema().table_named(info.owner);
    tables_[*tracked.owner].lists.push_back(table);
  }
  tracked.contents.resize(tracked.owner ? state_.rows(*tracked.owner) : 1);
  tracked.removed.resize(state_.rows(table));
  std::size_t container = 0;
  for (std::size_t row = 0; row < state_.rows(table); ++row) {
    while (tracked.owner && container < tracked.contents.size() &&
           !is_owned_by(state_, table, row, *tracked.owner, container))
      ++container;
    if (container == tracked.contents.size())
      layout::throw_usage_error(
          std::format("row {} of {} has no owner, or is out of order", row, info.name));
    tracked.containers.push_back(container);
    tracked.contents[container].rows.push_back(row);
  }

  const auto current = game_.schema.find(info.get_stable_name());
  const bool is_described = current && *current < game_.tables.size();
  if (info.keys > 0) {
    const ColumnInfo& last_key = info.columns[info.keys - 1];
    const auto* source = is_described ? game_.tables[*current].source : nullptr;
    const bool is_game_key = source != nullptr && source->key && source->key->name == last_key.name;
    tracked.has_positions = is_position_column(last_key) && !is_game_key;
  }
  // The length comes from the rows or from the game, so a file cannot force a huge allocation.
  const std::size_t current_length =
      is_described ? count_array_elements(game_.schema.tables[*current]) : 0;
  if (state_.rows(table) > 0 && (current_length > 0 || count_array_elements(info) > 0)) {
    tracked.array_length = tracked.contents[tracked.containers.front()].rows.size();
  } else if (current_length > 0) {
    tracked.array_length = current_length;
    state_.edit_schema().tables[table].dimensions = game_.schema.tables[*current].dimensions;
  }
}

std::size_t RowTree::count_owner_keys(std::size_t table) const {
  return tables_[table].owner ? get_info(table).keys - 1 : 0;
}

std::vector<ColumnRef> RowTree::list_pointer_columns() const {
  std::vector<ColumnRef> pointer_columns;
  for (const std::size_t table : tracked_) {
    const auto& columns = get_info(table).columns;
    for (std::size_t column = count_owner_keys(table); column < columns.size(); ++column) {
      if (state_.schema().find(columns[column].target)) pointer_columns.push_back({table, column});
    }
  }
  return pointer_columns;
}

void RowTree::convert_links_to_row_numbers(ColumnRef column) {
  const std::size_t target = state_.schema().table_named(state_.schema()[column].target);
  const Type key_type = get_linked_type(state_.schema(), column);
  std::vector<std::pair<std::uint64_t, std::size_t>> rows_by_link;
  for (const RowKey& key : read_row_keys(state_, target))
    rows_by_link.emplace_back(make_link_from_cell(key_type, key.first), rows_by_link.size());
  std::ranges::sort(rows_by_link);
  for (std::size_t row = 0; row < state_.rows(column.table); ++row) {
    const std::uint64_t link = state_.get(column, row);
    if (link == 0) continue;
    const auto found = std::ranges::lower_bound(rows_by_link, std::pair(link, std::size_t{0}));
    if (found == rows_by_link.end() || found->first != link) {
      layout::throw_usage_error(std::format("{} in row {} points at no row of {}",
                                            state_.schema().format_column_name(column), row,
                                            get_info(target).name));
    }
    state_.set(column, row, make_link(found->second));
  }
}

std::optional<std::size_t> RowTree::get_key_column(std::size_t table) const {
  if (get_info(table).keys == 0 || tables_[table].has_positions) return std::nullopt;
  return get_info(table).keys - 1;
}

std::size_t RowTree::get_container(std::size_t table, std::optional<std::size_t> owner) const {
  const TableInfo& info = get_info(table);
  if (!tables_[table].owner) {
    if (owner)
      layout::throw_usage_error(
          std::format("{} is not a list, so its rows have no owner", info.name));
    return 0;
  }
  if (!owner) {
    layout::throw_usage_error(std::format("{} is a list, and no owner was given", info.name),
                              std::format("Get it from a row of {}", info.owner));
  }
  require_row({*tables_[table].owner, *owner});
  return *owner;
}

bool RowTree::is_removed(Row row) const {
  if (row.number < state_.rows(row.table)) return tables_[row.table].removed[row.number];
  layout::throw_usage_error(std::format("{} has {} rows, so row {} is out of range",
                                        get_info(row.table).name, state_.rows(row.table),
                                        row.number));
}

void RowTree::require_row(Row row) const {
  if (is_removed(row))
    layout::throw_usage_error(
        std::format("row {} of {} was removed", row.number, get_info(row.table).name));
}

const std::vector<std::size_t>& RowTree::list_rows(std::size_t table, std::size_t container) {
  Container& contents = tables_[table].contents[container];
  if (std::exchange(contents.has_removed_rows, false))
    std::erase_if(contents.rows, [&](std::size_t row) { return tables_[table].removed[row]; });
  return contents.rows;
}

void RowTree::require_valid_index(std::size_t table, std::size_t container, std::size_t index) {
  if (index == SIZE_MAX || index <= list_rows(table, container).size()) return;
  layout::throw_usage_error(
      std::format("index {} is past the end of this container of {}, which has {} rows", index,
                  get_info(table).name, list_rows(table, container).size()));
}

void RowTree::link_row(Row row, std::size_t container, std::size_t index) {
  require_valid_index(row.table, container, index);
  std::vector<std::size_t>& rows = tables_[row.table].contents[container].rows;
  rows.insert(rows.begin() + static_cast<std::ptrdiff_t>(std::min(index, rows.size())), row.number);
  tables_[row.table].containers[row.number] = container;
}

RowTree::Row RowTree::append_row(std::size_t table, std::size_t container, std::size_t index) {
  require_valid_index(table, container, index);
  const Row row{table, state_.rows(table)};
  state_.resize(table, row.number + 1);
  tables_[table].removed.push_back(false);
  tables_[table].containers.push_back(container);
  for (const std::size_t list : tables_[table].lists) tables_[list].contents.emplace_back();
  link_row(row, container, index);
  return row;
}

void RowTree::add_array_elements(std::size_t table, std::size_t container) {
  for (std::size_t index = 0; index < tables_[table].array_length; ++index)
    insert_row(table, container, SIZE_MAX);
}

RowTree::Row RowTree::insert_row(std::size_t table, std::size_t container, std::size_t index) {
  const Row row = append_row(table, container, index);
  const std::size_t column_count = get_info(table).columns.size();
  for (std::size_t column = get_key_column(table).value_or(get_info(table).keys);
       column < column_count; ++column) {
    if (!is_unset_mask(get_info(table).columns[column]))
      mark_unset(state_, {table, column}, row.number, true);
  }
  for (const std::size_t list : tables_[table].lists) add_array_elements(list, row.number);
  return row;
}

RowTree::Row RowTree::copy_row(Row row, std::size_t container) {
  const Row copy = append_row(row.table, container, SIZE_MAX);
  for (std::size_t column = 0; column < get_info(row.table).columns.size(); ++column)
    state_.set({row.table, column}, copy.number, state_.get({row.table, column}, row.number));
  for (const std::size_t list : tables_[row.table].lists) {
    // The copy is an object of its own, even if the original has several owners.
    if (is_sharing_list(get_info(list))) continue;
    for (const std::size_t item : list_rows(list, row.number)) copy_row({list, item}, copy.number);
  }
  return copy;
}

void RowTree::move_row(Row row, std::size_t container, std::size_t index) {
  std::erase(tables_[row.table].contents[get_container(row)].rows, row.number);
  link_row(row, container, index);
}

void RowTree::remove_row(Row row) {
  Table& table = tables_[row.table];
  table.removed[row.number] = true;
  table.contents[get_container(row)].has_removed_rows = true;
  for (const std::size_t list : table.lists) {
    for (const std::size_t item : list_rows(list, row.number)) remove_row({list, item});
  }
}

void RowTree::remove_rows_keyed_by_removed_rows(std::size_t table) {
  const auto key = get_key_column(table);
  const auto target =
      key ? state_.schema().find(get_info(table).columns[*key].target) : std::nullopt;
  if (!key || !target) return;
  for (std::size_t row = 0; row < state_.rows(table); ++row) {
    const std::uint64_t link = state_.get({table, *key}, row);
    if (link != 0 && is_removed({*target, static_cast<std::size_t>(get_linked_id(link))}))
      remove_row({table, row});
  }
}

void RowTree::order_rows(std::size_t table) {
  Table& tracked = tables_[table];
  tracked.final_indices.resize(state_.rows(table));
  const std::vector<std::size_t> only_container{0};
  for (const std::size_t container :
       tracked.owner ? tables_[*tracked.owner].final_order : only_container) {
    std::size_t position = 0;
    for (const std::size_t row : list_rows(table, container)) {
      if (tracked.has_positions) state_.set({table, get_info(table).keys - 1}, row, position++);
      tracked.final_indices[row] = tracked.final_order.size();
      tracked.final_order.push_back(row);
    }
  }
}

void RowTree::require_unique_keys(std::size_t table) {
  const auto key = get_key_column(table);
  if (!key) return;
  const ColumnRef column{table, *key};
  const auto mask = find_unset_mask(state_.schema(), column);
  std::vector<std::pair<std::size_t, std::uint64_t>> keys;
  for (const std::size_t row : tables_[table].final_order) {
    if (mask && state_.get(*mask, row) != 0) {
      layout::throw_usage_error(std::format("the key {} is unset in row {}",
                                            state_.schema().format_column_name(column), row),
                                "Set the key of each row that the migration adds or copies");
    }
    keys.emplace_back(get_container({table, row}), state_.get(column, row));
  }
  std::ranges::sort(keys);
  const auto duplicate = std::ranges::adjacent_find(keys);
  if (duplicate == keys.end()) return;
  layout::throw_usage_error(
      std::format("two rows have the key {} in {}", cell_text(state_, column, duplicate->second),
                  state_.schema().format_column_name(column)),
      "Give each row a unique key");
}

void RowTree::write_pointers(ColumnRef column) {
  const std::size_t target = state_.schema().table_named(state_.schema()[column].target);
  const Type key_type = get_linked_type(state_.schema(), column);
  for (const std::size_t row : tables_[column.table].final_order) {
    std::uint64_t link = state_.get(column, row);
    if (link == 0) continue;
    const auto target_row = static_cast<std::size_t>(get_linked_id(link));
    if (is_removed({target, target_row})) {
      link = 0;
    } else if (get_info(target).keys == 0) {
      link = make_link(tables_[target].final_indices[target_row]);
    } else {
      link = make_link_from_cell(key_type, state_.get({target, 0}, target_row));
    }
    state_.set(column, row, link);
  }
}

void RowTree::write_owner_keys(std::size_t table) {
  const auto owner = tables_[table].owner;
  if (!owner) return;
  const bool owner_has_keys = get_info(*owner).keys > 0;
  for (std::size_t key = 0; key < count_owner_keys(table); ++key) {
    std::vector<std::uint64_t> cells;
    cells.reserve(state_.rows(table));
    for (const std::size_t owner_row : tables_[table].containers) {
      cells.push_back(owner_has_keys ? state_.get({*owner, key}, owner_row)
                                     : tables_[*owner].final_indices[owner_row]);
    }
    ColumnInfo info = get_info(owner_has_keys ? *owner : table).columns[key];
    info.name = get_info(table).columns[key].name;
    replace_column(state_, {table, key}, std::move(info), cells);
  }
}

void RowTree::remove_unused_masks(std::size_t table) {
  for (std::size_t column = get_info(table).columns.size(); column-- > 0;) {
    if (!is_unset_mask(get_info(table).columns[column])) continue;
    const auto cells = state_.cells({table, column});
    if (!std::ranges::contains(cells, std::byte{1})) state_.remove_column({table, column});
  }
}

void RowTree::finish() {
  for (const std::size_t table : tracked_) remove_rows_keyed_by_removed_rows(table);
  for (const std::size_t table : tracked_) order_rows(table);
  for (const ColumnRef column : list_pointer_columns()) write_pointers(column);
  for (const std::size_t table : tracked_) {
    require_unique_keys(table);
    write_owner_keys(table);
  }
  for (const std::size_t table : tracked_) {
    const std::vector<std::size_t>& order = tables_[table].final_order;
    if (order.size() != state_.rows(table) || !std::ranges::is_sorted(order))
      state_.select_rows(table, order);
    remove_unused_masks(table);
  }
}

}  // namespace mka::attached
