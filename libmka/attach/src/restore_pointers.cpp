// The second pass of a load or a restore.

#include <algorithm>
#include <mka/state/rows.hpp>

#include "restorer.hpp"

namespace mka::attached {

bool Restorer::has_pointers(std::size_t table) const {
  const DescribedTable& described = tables_[table];
  return std::ranges::any_of(std::span(described.targets).subspan(described.owner_key_count),
                             [](const auto& target) { return target.has_value(); }) ||
         std::ranges::any_of(described.lists, [&](std::size_t list) { return has_pointers(list); });
}

void Restorer::set_all_pointers() {
  if (std::ranges::none_of(tables_, &DescribedTable::is_target)) return;
  bool has_changed_pointer = sets_all_pointers_;
  for (std::size_t table = 0; table < tables_.size() && plan_; ++table) {
    for (const std::size_t column : plan_->tables[table].changed_columns)
      has_changed_pointer = has_changed_pointer || tables_[table].targets[column];
  }
  if (!has_changed_pointer) return;
  target_.mirror.capture_target_rows(target_.game);
  rows_by_link_.resize(tables_.size());
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (tables_[table].is_target) index_target_table(table);
  }
  are_targets_indexed_ = true;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (tables_[table].owner || !has_pointers(table)) continue;
    set_pointers(plan_ ? make_planned_container(table, 0, 0, target_.game)
                       : Container{table, 0, target_.game});
  }
}

void Restorer::index_target_table(std::size_t table) {
  const layout::Table& source = *tables_[table].source;
  MirrorTable& mirrored = target_.mirror.get_table(table);
  const std::size_t row_count = mirrored.items.size();
  RowIndex& rows = rows_by_link_[table];
  rows.reset(row_count);
  if (source.shared_type != nullptr) shared_objects_.index_owners(source, target_.game);
  if ((source.has_repeated_keys || tables_[table].is_struct_set()) &&
      row_count == state_.rows(table)) {
    // A pointer contains the stored position, and the rebuilt container may have another order.
    const std::vector<void*> items = match_items({table, 0, target_.game});
    for (std::size_t row = 0; row < row_count; ++row)
      rows.insert(make_link(row),
                  mirrored.address_index.find_row(mirrored.items, items[row]).value_or(row));
    return;
  }
  const TableInfo& info = get_table_info(table);
  for (std::size_t row = 0; row < row_count; ++row) {
    rows.insert(info.keys == 0
                    ? make_link(row)
                    : make_link_from_cell(info.columns[0].type, mirrored.columns[0].cells.get(row)),
                row);
  }
}

void Restorer::set_pointers(const Container& container) {
  const std::size_t table = container.table;
  const DescribedTable& described = tables_[table];
  if (described.is_keyed_by_pointer()) {
    if (sets_all_pointers_) rebuild_container(container);
    // An item that was filled has its pointers already.
    if (!container.sources) return;
  }
  if (is_new_container(table, container.owner_row)) return;
  const RowRange range = get_row_range(table, container.owner_row);
  std::vector<void*> items;
  run_with_location([&] { items = match_items(container); },
                    [&] { return get_table_info(table).name; });
  std::vector<std::size_t> columns;
  for (std::size_t column = described.first_field; column < described.targets.size(); ++column) {
    if (described.targets[column]) columns.push_back(column);
  }
  std::string scratch;
  for (std::size_t row = range.first; row < range.end; ++row) {
    if (!sets_all_pointers_ && !plan_->tables[table].is_changed(row)) continue;
    void* const item = items[row - range.first];
    for (const std::size_t column : columns) {
      const layout::Column& source = *described.find_source_column(column);
      const bool is_equal =
          plan_ && source.member.size > 0 &&
          source.get(item, scratch).pointer == get_datum({table, column}, row).pointer;
      if (!is_equal) set_cell({table, column}, row, item);
    }
    for (const std::size_t list : described.lists) {
      if (!has_pointers(list)) continue;
      set_pointers(
          plan_ ? make_planned_container(list, row, plan_->tables[table].find_source(row), item)
                : Container{list, row, item});
    }
  }
}

}  // namespace mka::attached
