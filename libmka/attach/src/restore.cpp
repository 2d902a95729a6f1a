// Fills items and rebuilds containers.

#include <algorithm>
#include <mka/detail/state/string_pool.hpp>
#include <mka/state/rows.hpp>
#include <utility>

#include "item_matcher.hpp"
#include "restorer.hpp"

namespace mka::attached {

class Restorer::Rows final : public layout::StoredRows {
 public:
  Rows(Restorer& restorer, const Container& container, RowRange range)
      : restorer_(restorer),
        container_(container),
        table_(container.table),
        range_(range),
        plan_(container.sources ? &restorer.plan_->tables[table_] : nullptr),
        were_addresses_stale_(restorer.are_addresses_stale_) {}

  std::size_t size() const override { return range_.size(); }
  layout::Datum get_key(std::size_t row) const override {
    return restorer_.get_datum({table_, get_described().key_column}, get_table_row(row));
  }
  layout::Datum get_cell(std::size_t row, std::string_view column) const override {
    const ColumnRef column_ref = get_column_by_name(column);
    restorer_.target_.rebuild_inputs.insert(column_ref);
    return restorer_.get_datum(column_ref, get_table_row(row));
  }
  Type get_column_type(std::string_view column) const override {
    return restorer_.state_.schema()[get_column_by_name(column)].type;
  }
  void fill(std::size_t row, void* item) const override {
    restorer_.fill_item(table_, get_table_row(row), item);
  }
  std::shared_ptr<void> acquire_object(std::size_t row,
                                       const std::shared_ptr<void>& reusable) const override {
    return restorer_.acquire_object(table_, get_table_row(row), reusable);
  }

  std::optional<std::size_t> find_current_count() const override {
    if (plan_ == nullptr || (is_sorted_sequence() && !index_source_items())) return std::nullopt;
    return container_.sources->size();
  }
  bool has_source(std::size_t row) const override {
    return plan_ != nullptr && plan_->find_source(get_table_row(row));
  }
  std::size_t get_source_index(std::size_t row) const override {
    const std::size_t index = get_source_offset(row);
    if (!is_sorted_sequence()) return index;
    return index_source_items() ? source_indices_[index] : SIZE_MAX;
  }
  void update(std::size_t row, void* item) const override {
    const std::size_t table_row = get_table_row(row);
    if (plan_->is_changed(table_row)) restorer_.update_items(table_, {&table_row, 1}, &item);
  }
  void* reuse_item(std::size_t row) const override {
    void* const item = find_source_item(row);
    if (item != nullptr) update(row, item);
    return item;
  }
  std::span<void* const> list_removed_items() const override {
    if (removed_items_) return *removed_items_;
    const auto& sources = get_source_items();
    if (!sources)
      return removed_items_.emplace(list_items(*get_described().source, container_.owner));
    std::vector<void*>& items = removed_items_.emplace(*sources);
    for (std::size_t row = 0; row < size(); ++row) {
      if (has_source(row)) items[get_source_offset(row)] = nullptr;
    }
    std::erase(items, nullptr);
    return items;
  }

  /// Returns the address that the source of `row` had before the rebuild, or null if unknown.
  void* find_source_item(std::size_t row) const {
    if (!has_source(row)) return nullptr;
    const auto& sources = get_source_items();
    return sources ? (*sources)[get_source_offset(row)] : nullptr;
  }

 private:
  const DescribedTable& get_described() const { return restorer_.tables_[table_]; }
  ColumnRef get_column_by_name(std::string_view column) const {
    return restorer_.state_.schema().column_named(restorer_.get_table_info(table_).name, column);
  }
  std::size_t get_table_row(std::size_t row) const {
    if (row >= size()) layout::require_in_range("saved row", row, size());
    return range_.first + row;
  }
  std::size_t get_source_offset(std::size_t row) const {
    return *plan_->find_source(range_.first + row) - container_.sources->first;
  }

  const std::optional<std::vector<void*>>& get_source_items() const {
    if (plan_ != nullptr && !std::exchange(has_sought_sources_, true))
      source_items_ = restorer_.find_source_items(container_, were_addresses_stale_);
    return source_items_;
  }

  /// Returns whether the rows are in another order than the container's items.
  bool is_sorted_sequence() const { return get_described().source->is_unordered; }

  /// Fills `source_indices_`, and returns whether that was possible.
  bool index_source_items() const {
    if (!get_source_items()) return false;
    if (source_indices_.size() == source_items_->size()) return true;
    const std::vector<void*> items = list_items(*get_described().source, container_.owner);
    RowIndex indices;
    indices.reset(items.size());
    for (std::size_t index = 0; index < items.size(); ++index)
      indices.insert(reinterpret_cast<std::uintptr_t>(items[index]), index);
    for (const void* item : *source_items_) {
      if (const auto index = indices.find(reinterpret_cast<std::uintptr_t>(item)))
        source_indices_.push_back(*index);
    }
    if (source_indices_.size() == source_items_->size()) return true;
    // The restore has written a member that determines the items, such as an array's count.
    source_items_.reset();
    return false;
  }

  Restorer& restorer_;
  Container container_;
  std::size_t table_;
  RowRange range_;
  const TablePlan* plan_;  // Null if no row has a source.
  bool were_addresses_stale_;
  mutable bool has_sought_sources_ = false;
  mutable std::optional<std::vector<void*>> source_items_;  // For each of the container's sources.
  mutable std::vector<std::size_t> source_indices_;         // The same.
  mutable std::optional<std::vector<void*>> removed_items_;
};

Restorer::Restorer(const RestoreTarget& target, const StateView& state, const UnsetCells& unset,
                   std::optional<RestorePlan> plan)
    : tables_(target.definition.tables),
      target_(target),
      state_(state),
      checkpoint_(dynamic_cast<const KeptState*>(&state)),
      unset_(unset),
      plan_(std::move(plan)),
      start_rows_(target.definition, state, unset, first_rows_),
      sets_all_pointers_(!plan_) {
  if (const auto table = state.schema().find(string_table); table && checkpoint_ != nullptr) {
    const auto& strings = detail::CheckpointBuilder::get_table(*checkpoint_, *table).strings;
    if (strings) shared_strings_ = strings->pool.get();
  }
  if (plan_) first_rows_ = std::move(plan_->first_rows);
  for (std::size_t table = first_rows_.size(); table < tables_.size(); ++table)
    first_rows_.push_back(compute_first_rows(tables_, state, table));
}

void Restorer::write_state() {
  // Which containers exist must be known before the world's cells are written.
  std::vector<Container> roots;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (tables_[table].owner || get_table_info(table).kind != TableKind::described) continue;
    const auto& exists = tables_[table].source->exists;
    const bool is_planned = plan_ && (!exists || exists(target_.game));
    roots.push_back(is_planned ? make_planned_container(table, 0, 0, target_.game)
                               : Container{table, 0, target_.game});
  }
  for (const Container& root : roots) update_container(root);
  for (const Container& root : roots) complete_load(root.table, target_.game);
  set_all_pointers();
}

layout::Datum Restorer::get_datum(ColumnRef column_ref, std::size_t row) {
  const std::uint64_t raw = read_cell(state_, column_ref, row);
  if (is_pooled(state_.schema()[column_ref].type)) {
    if (shared_strings_ != nullptr) return {raw, shared_strings_->find(raw)};
    if (!strings_) strings_.emplace(state_);
    return {raw, strings_->find(raw).value_or("")};
  }
  const auto target = tables_[column_ref.table].targets[column_ref.column];
  if (!target || raw == 0 || !are_targets_indexed_) return {raw};
  const auto found = rows_by_link_[*target].find(raw);
  if (!found)
    layout::throw_usage_error(std::format(
        "the pointer's target is missing from the rebuilt table {}", get_table_info(*target).name));
  void* const item = target_.mirror.get_table(*target).items.at(*found);
  return {.raw = raw, .pointer = item, .owner = shared_objects_.find_owner(item)};
}

std::shared_ptr<void> Restorer::acquire_object(std::size_t table, std::size_t row,
                                               const std::shared_ptr<void>& reusable) {
  std::uint64_t number = 0;
  if (const auto list = tables_[table].sharing_list; list && get_row_range(*list, row).size() > 0)
    number =
        read_cell(state_, {*list, tables_[*list].first_field}, get_row_range(*list, row).first);
  return shared_objects_.acquire(number, *tables_[table].source->shared_type, reusable);
}

void Restorer::set_cell(ColumnRef column_ref, std::size_t row, void* item) {
  const layout::Column* column = tables_[column_ref.table].find_source_column(column_ref.column);
  if (column == nullptr || !column->get || !column->set) return;
  if (column->target.empty() && unset_.contains(column_ref, row)) return;
  if (!column->member.get_address) are_addresses_stale_ = true;
  run_with_location([&] { column->set(item, get_datum(column_ref, row)); },
                    [&] {
                      return std::format("{} in row {}",
                                         state_.schema().format_column_name(column_ref), row);
                    });
}

void Restorer::fill_item(std::size_t table, std::size_t row, void* item) {
  for (std::size_t column = 0; column < get_table_info(table).columns.size(); ++column)
    set_cell({table, column}, row, item);
  for (const std::size_t list : tables_[table].lists) update_container({list, row, item});
  for (const std::size_t list : tables_[table].lists) complete_load(list, item);
}

void Restorer::complete_load(std::size_t table, void* owner) {
  const auto& complete = tables_[table].source->complete_load;
  if (complete)
    run_with_location([&] { complete(owner); }, [&] { return get_table_info(table).name; });
}

/// Returns whether the save has nothing for the container of `table` in `owner_row`.
bool Restorer::is_new_container(std::size_t table, std::size_t owner_row) const {
  const auto owner = tables_[table].owner;
  return unset_.is_new_table(table) || (owner && unset_.is_new_row(*owner, owner_row));
}

/// Clears the pointers in a container that the save lacks, since their targets are being replaced.
/// Empties the container if possible, and otherwise sets each pointer to null.
void Restorer::clear_pointers(std::size_t table, void* owner) {
  const DescribedTable& described = tables_[table];
  if (!has_pointers(table)) return;
  if (described.source->rebuild && !described.is_fixed_size_array())
    return described.source->rebuild(owner, Rows(*this, {table, 0, owner}, {0, 0}));
  for (void* item : list_items(*described.source, owner)) {
    for (const layout::Column& column : described.source->item.columns) {
      if (!column.target.empty() && column.set) column.set(item, {});
    }
    for (const std::size_t list : described.lists) clear_pointers(list, item);
  }
}

void Restorer::rebuild_container(const Container& container) {
  const std::size_t table = container.table;
  void* const owner = container.owner;
  if (is_new_container(table, container.owner_row)) return clear_pointers(table, owner);
  const layout::Table& source = *tables_[table].source;
  const Rows rows(*this, container, get_row_range(table, container.owner_row));
  are_addresses_stale_ = true;
  sets_all_pointers_ = sets_all_pointers_ || tables_[table].is_target || has_pointers(table);
  const auto work = [&] {
    if (source.rebuild) return source.rebuild(owner, rows);
    const std::vector<void*> items = match_items(container);
    for (std::size_t row = 0; row < rows.size(); ++row)
      rows.find_source_item(row) == items[row] ? rows.update(row, items[row])
                                               : rows.fill(row, items[row]);
  };
  const auto load_rows = [&] {
    if (!start_rows_.is_needed(table)) return work();
    const std::vector<StartRow> overwritten_rows = start_rows_.read_rows(table, owner);
    work();
    start_rows_.write_unset_cells(table, container.owner_row, owner, overwritten_rows);
  };
  run_with_location(load_rows, [&] { return get_table_info(table).name; });
}

std::vector<void*> Restorer::match_items(const Container& container) {
  const auto read_datum = [&](std::size_t column, std::size_t row) {
    return get_datum({container.table, column}, row);
  };
  const ItemMatcher matcher{tables_[container.table], container.table, state_, unset_,
                            std::cref(read_datum)};
  return matcher.match(get_row_range(container.table, container.owner_row), container.owner);
}

void load_state(const RestoreTarget& target, const StateView& state, const UnsetCells& unset) {
  Restorer(target, state, unset, std::nullopt).write_state();
}

void apply_plan(const RestoreTarget& target, const KeptState& state, RestorePlan plan) {
  const UnsetCells unset;
  Restorer(target, state, unset, std::move(plan)).write_state();
}

}  // namespace mka::attached
