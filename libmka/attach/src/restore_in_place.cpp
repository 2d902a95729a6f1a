// Writes the differences of a `RestorePlan` to the items that stay.

#include <algorithm>
#include <array>

#include "item_matcher.hpp"
#include "restorer.hpp"

namespace mka::attached {
namespace {

/// Returns, for each column and then each list of `table`, whether `item` has that member.
std::vector<bool> list_existing_members(const std::vector<DescribedTable>& tables,
                                        std::size_t table, void* item) {
  std::vector<bool> existing;
  for (std::size_t index = 0; index < tables[table].targets.size(); ++index) {
    const layout::Column* column = tables[table].find_source_column(index);
    existing.push_back(column == nullptr || !column->exists || column->exists(item));
  }
  for (const std::size_t list : tables[table].lists)
    existing.push_back(!tables[list].source->exists || tables[list].source->exists(item));
  return existing;
}

/// Copies the cells of `rows` from their `leaf` to `offset` bytes into `items`, where they differ.
void store_raw_members(const std::byte* leaf, std::size_t width, std::span<const std::size_t> rows,
                       void* const* items, std::ptrdiff_t offset) {
  dispatch_on_width(width, [&]<class Cell>(Cell /*type*/) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      std::byte* const member = static_cast<std::byte*>(items[index]) + offset;
      const std::uint64_t raw = load_cell(leaf, sizeof(Cell), rows[index] % leaf_rows);
      if (load_cell(member, sizeof(Cell), 0) != raw) store_cell(member, sizeof(Cell), 0, raw);
    }
  });
}

}  // namespace

Restorer::Container Restorer::make_planned_container(std::size_t table, std::size_t owner_row,
                                                     std::optional<std::size_t> source_owner_row,
                                                     void* owner) const {
  const bool has_sources =
      source_owner_row && (plan_->reuses_items || !plan_->tables[table].is_rebuilt(owner_row));
  if (!has_sources) return {table, owner_row, owner};
  return {table, owner_row, owner,
          TableRows{target_.mirror.get_table(table).first_rows}.get_range(*source_owner_row)};
}

/// Returns the item of each of the container's sources, or nothing if it has other items by now.
std::optional<std::vector<void*>> Restorer::find_source_items(const Container& container,
                                                              bool are_addresses_stale) const {
  const Mirror& mirror = target_.mirror;
  const DescribedTable& described = tables_[container.table];
  if (!are_addresses_stale) {
    std::vector<void*> scratch(container.sources->size());
    const auto items =
        mirror.get_table(container.table).items.get_addresses(container.sources->first, scratch);
    return std::vector(items.begin(), items.end());
  }
  const auto read_datum = [&](std::size_t column, std::size_t row) {
    const std::uint64_t raw = mirror.get_column({container.table, column}).get(row);
    const bool has_contents = is_pooled(mirror.schema()[{container.table, column}].type);
    return layout::Datum{raw, has_contents ? mirror.get_strings()->find(raw) : ""};
  };
  try {
    return ItemMatcher{described, container.table, mirror, unset_, std::cref(read_datum)}.match(
        *container.sources, container.owner);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Restorer::update_container(const Container& container) {
  const std::size_t table = container.table;
  if (tables_[table].is_keyed_by_pointer() && !are_targets_indexed_) {
    sets_all_pointers_ = sets_all_pointers_ || !container.sources ||
                         !plan_->tables[table].changed_rows.empty() ||
                         plan_->tables[table].is_rebuilt(container.owner_row);
    return;
  }
  if (!container.sources || plan_->tables[table].is_rebuilt(container.owner_row))
    return rebuild_container(container);
  const std::vector<std::uint8_t>& changed_rows = plan_->tables[table].changed_rows;
  if (changed_rows.empty()) return;
  const RowRange range = get_row_range(table, container.owner_row);
  if (!std::ranges::contains(std::span(changed_rows).subspan(range.first, range.size()), 1)) return;
  std::optional<std::vector<void*>> current_items;
  if (are_addresses_stale_) {
    current_items = find_source_items(container, true);
    if (!current_items) return rebuild_container({table, container.owner_row, container.owner});
  }
  std::array<void*, rows_per_block> scratch;
  std::array<std::size_t, rows_per_block> rows;
  std::array<void*, rows_per_block> items;
  for (std::size_t first = range.first, end = 0; first < range.end; first = end) {
    end = std::min(range.end, first - first % rows_per_block + rows_per_block);
    const std::size_t offset = first - range.first;
    void* const* const block_items = current_items
                                         ? &(*current_items)[offset]
                                         : target_.mirror.get_table(table)
                                               .items
                                               .get_addresses(container.sources->first + offset,
                                                              std::span(scratch).first(end - first))
                                               .data();
    // The flags are unpredictable, so the changed rows are listed without a branch.
    std::size_t count = 0;
    for (std::size_t row = first; row < end; ++row) {
      rows[count] = row;
      items[count] = block_items[row - first];
      count += changed_rows[row];
    }
    if (count > 0) update_items(table, std::span(rows).first(count), items.data());
  }
}

/// Updates `items`, the sources of `rows`, which are within one leaf.
void Restorer::update_items(std::size_t table, std::span<const std::size_t> rows,
                            void* const* items) {
  if (tables_[table].has_conditional_members) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::vector<bool> existing_members =
          list_existing_members(tables_, table, items[index]);
      if (update_conditional_cells(table, rows[index], items[index], existing_members))
        update_lists(table, rows[index], items[index], existing_members);
    }
    return;
  }
  for (const std::size_t column : plan_->tables[table].changed_columns) {
    const MirrorTable::Column& mirrored = target_.mirror.get_table(table).columns[column];
    if (mirrored.source == CellSource::raw_member &&
        tables_[table].find_source_column(column)->set) {
      const auto& leaf = detail::CheckpointBuilder::get_table(*checkpoint_, table)
                             .get_leaf(column, rows[0] / leaf_rows);
      store_raw_members(leaf.cells.get(), mirrored.cells.get_width(), rows, items,
                        *mirrored.offset);
      continue;
    }
    for (std::size_t index = 0; index < rows.size(); ++index)
      update_cell({table, column}, rows[index], items[index]);
  }
  for (std::size_t index = 0; index < rows.size() && !tables_[table].lists.empty(); ++index)
    update_lists(table, rows[index], items[index], {});
}

/// `existing_members` is empty if all lists existed before the item's cells were written.
void Restorer::update_lists(std::size_t table, std::size_t row, void* item,
                            const std::vector<bool>& existing_members) {
  const DescribedTable& described = tables_[table];
  const auto source_row = plan_->tables[table].find_source(row);
  for (std::size_t index = 0; index < described.lists.size(); ++index) {
    const bool existed =
        existing_members.empty() || existing_members[described.targets.size() + index];
    update_container(make_planned_container(described.lists[index], row,
                                            existed ? source_row : std::nullopt, item));
  }
  for (const std::size_t list : described.lists) complete_load(list, item);
}

/// Writes one cell, unless it is a pointer. Returns whether it differed from its source.
bool Restorer::update_cell(ColumnRef column_ref, std::size_t row, void* item) {
  const std::size_t table = column_ref.table;
  const std::size_t source_row = *plan_->tables[table].find_source(row);
  if (tables_[table].targets[column_ref.column] ||
      read_cell(state_, column_ref, row) == target_.mirror.get_column(column_ref).get(source_row))
    return false;
  set_cell(column_ref, row, item);
  return true;
}

/// Updates an item whose members depend on a tag, a variant or an optional value. A member that did
/// not exist is uninitialized, and so is written in any case. Returns false, with the tag
/// unchanged, if the game's rebuild function must create another kind of item. The next plan then
/// replaces each item that differs in that tag.
bool Restorer::update_conditional_cells(std::size_t table, std::size_t row, void* item,
                                        const std::vector<bool>& existing_members) {
  const DescribedTable& described = tables_[table];
  for (std::size_t index = described.first_field; index < described.targets.size(); ++index) {
    const layout::Column& column = *described.find_source_column(index);
    if (!existing_members[index]) {
      if (!column.exists(item)) continue;
      set_cell({table, index}, row, item);
      sets_all_pointers_ = sets_all_pointers_ || described.targets[index];
    } else if (update_cell({table, index}, row, item) && described.source->has_custom_rebuild &&
               column.write_limit == WriteLimit::tag && column.set &&
               list_existing_members(tables_, table, item) != existing_members) {
      const std::size_t source_row = *plan_->tables[table].find_source(row);
      column.set(item, {target_.mirror.get_column({table, index}).get(source_row)});
      target_.rebuild_inputs.insert({table, index});
      return false;
    }
  }
  return true;
}

}  // namespace mka::attached
