#include "start_rows.hpp"

#include <algorithm>
#include <format>
#include <mka/detail/state/string_pool.hpp>
#include <string_view>
#include <unordered_map>

namespace mka::attached {
namespace {

/// Collects the items of one container, each with a `StartRow` that has no cells or lists yet.
class KeyedItems final : public layout::ItemSink {
 public:
  KeyedItems(const layout::Table& source, void* owner) : source_(source) {
    source.visit(owner, *this);
  }

  void add(void* first, std::size_t count, std::size_t stride) override {
    for (std::size_t index = 0; index < count; ++index)
      add_keyed({items.size()}, static_cast<std::byte*>(first) + index * stride);
  }
  void add_keyed(const layout::Datum& container_key, void* item) override {
    if (item == nullptr) return;
    std::string scratch;
    const layout::Datum key =
        source_.key && source_.key->get ? source_.key->get(item, scratch) : container_key;
    items.emplace_back(
        StartRow{key.contents.empty() ? key.raw : StringPool::compute_cell(key.contents),
                 std::string(key.contents), std::move(shared_object_)},
        item);
  }
  void add_owner(const void* owner, const void* /*object*/, bool /*is_unique*/) override {
    if (source_.shared_type != nullptr) shared_object_ = source_.shared_type->copy_owner(owner);
  }

  std::vector<std::pair<StartRow, void*>> items;

 private:
  const layout::Table& source_;
  std::shared_ptr<void> shared_object_;  // Of the next item.
};

/// Returns whether a load reuses the items of `table`, and neither constructs nor matches them.
bool is_overwritten_in_place(const DescribedTable& table, ApiLanguage language) {
  const layout::Table& source = *table.source;
  if (source.has_custom_rebuild || source.is_read_only || source.derives_order) return false;
  if (!source.rebuild) return !(source.key && source.is_unordered);
  return language == ApiLanguage::c || table.is_fixed_size_array();
}

/// Pointers are excluded, as a load writes each of them.
bool is_writable_value(const layout::Column* column) {
  return column != nullptr && column->get && column->set && column->target.empty();
}

}  // namespace

/// The start's rows of a list that the save lacks, for the list's rebuild function.
class StartRows::NewRows final : public layout::StoredRows {
 public:
  NewRows(const StartRows& writer, std::size_t list, const std::vector<StartRow>& rows)
      : writer_(writer), list_(list), rows_(rows) {}

  std::size_t size() const override { return rows_.size(); }
  layout::Datum get_key(std::size_t row) const override {
    return {rows_[row].key, rows_[row].key_contents};
  }
  layout::Datum get_cell(std::size_t row, std::string_view column) const override {
    const auto& [raw, contents] = rows_[row].cells.at(find_column(column).column);
    return {raw, contents};
  }
  Type get_column_type(std::string_view column) const override {
    return writer_.state_.schema()[find_column(column)].type;
  }
  void fill(std::size_t row, void* item) const override {
    if (!rows_[row].shared_object) writer_.write_row(list_, no_row, item, &rows_[row]);
  }
  std::shared_ptr<void> acquire_object(std::size_t row,
                                       const std::shared_ptr<void>& /*reusable*/) const override {
    return rows_[row].shared_object;
  }

 private:
  ColumnRef find_column(std::string_view column) const {
    const Schema& schema = writer_.state_.schema();
    return schema.column_named(schema.tables[list_].name, column);
  }

  const StartRows& writer_;
  std::size_t list_;
  const std::vector<StartRow>& rows_;
};

bool StartRows::has_unset_cells(std::size_t table) const {
  // A load does not touch a new container, so it stays with the element that the start gave it to.
  if (unset_.is_new_table(table)) return !tables_[table].source->is_read_only;
  if (!is_overwritten_in_place(tables_[table], language_)) return false;
  const auto column = unset_.columns.lower_bound({table, 0});
  return (column != unset_.columns.end() && column->first.table == table) ||
         std::ranges::any_of(tables_[table].lists,
                             [&](std::size_t list) { return has_unset_cells(list); });
}

bool StartRows::is_needed(std::size_t table) const {
  if (unset_.columns.empty() && unset_.tables.empty()) return false;
  const auto& key = tables_[table].source->key;
  return key && key->get && key->set && key->target.empty() && has_unset_cells(table);
}

std::vector<StartRow> StartRows::read_rows(std::size_t table, void* owner) const {
  const DescribedTable& described = tables_[table];
  KeyedItems current(*described.source, owner);
  std::vector<StartRow> rows;
  std::string scratch;
  for (auto& [row, item] : current.items) {
    for (std::size_t index = 0; index < state_.schema().tables[table].columns.size(); ++index) {
      const layout::Column* column = described.find_source_column(index);
      if (!is_writable_value(column)) continue;
      if (!unset_.is_new_table(table) && !unset_.columns.contains({table, index})) continue;
      const layout::Datum value = column->get(item, scratch);
      row.cells[index] = {value.raw, std::string(value.contents)};
    }
    for (const std::size_t list : described.lists)
      row.lists.push_back(has_unset_cells(list) ? read_rows(list, item) : std::vector<StartRow>());
    rows.push_back(std::move(row));
  }
  return rows;
}

void StartRows::write_unset_cells(std::size_t table, std::size_t owner_row, void* owner,
                                  const std::vector<StartRow>& start_rows) const {
  const layout::Table& source = *tables_[table].source;
  std::unordered_map<std::uint64_t, const StartRow*> rows_by_key;
  for (const StartRow& start : start_rows) rows_by_key.emplace(start.key, &start);
  const bool has_default =
      (!source.rebuild || tables_[table].is_fixed_size_array()) && !start_rows.empty();
  const bool is_uniform = std::ranges::all_of(start_rows, [&](const StartRow& start) {
    return start.cells == start_rows.front().cells && start.lists == start_rows.front().lists;
  });
  const KeyedItems loaded(source, owner);
  std::size_t row = first_rows_[table][owner_row];
  for (const auto& [loaded_row, item] : loaded.items) {
    if (row == first_rows_[table][owner_row + 1]) break;
    const auto match = rows_by_key.find(loaded_row.key);
    const bool is_matched = match != rows_by_key.end();
    const auto is_unset_in_row = [&](const auto& cell) {
      return unset_.contains({table, cell.first}, row);
    };
    if (!is_matched && has_default && !is_uniform &&
        (std::ranges::any_of(start_rows.front().cells, is_unset_in_row) ||
         std::ranges::any_of(tables_[table].lists,
                             [&](std::size_t list) { return has_unset_cells(list); }))) {
      layout::throw_usage_error(
          std::format("the game's start has no item with {}, and its items differ in "
                      "a member that the save lacks",
                      format_row_identity(state_, table, read_row_identity(state_, table, row))),
          "Set the new members in a migration");
    }
    const StartRow* default_row = has_default ? &start_rows.front() : nullptr;
    write_row(table, row++, item, is_matched ? match->second : default_row);
  }
}

/// `row` is `no_row` for an item of a list that the save lacks. A null `start` stands for zeros.
void StartRows::write_row(std::size_t table, std::size_t row, void* item,
                          const StartRow* start) const {
  const DescribedTable& described = tables_[table];
  for (std::size_t index = 0; index < state_.schema().tables[table].columns.size(); ++index) {
    const layout::Column* column = described.find_source_column(index);
    if (!is_writable_value(column)) continue;
    if (row != no_row && !unset_.contains({table, index}, row)) continue;
    if (start == nullptr) {
      column->set(item, {});
    } else if (const auto cell = start->cells.find(index); cell != start->cells.end()) {
      column->set(item, {cell->second.first, cell->second.second});
    }
  }
  const std::vector<StartRow> no_rows;
  for (std::size_t index = 0; index < described.lists.size(); ++index) {
    const std::size_t list = described.lists[index];
    if (!has_unset_cells(list)) continue;
    const std::vector<StartRow>& start_rows = start != nullptr ? start->lists[index] : no_rows;
    if (row == no_row || unset_.is_new_table(list)) {
      write_new_list(list, item, start_rows);
    } else {
      write_unset_cells(list, row, item, start_rows);
    }
  }
}

void StartRows::write_new_list(std::size_t list, void* owner,
                               const std::vector<StartRow>& start_rows) const {
  const layout::Table& source = *tables_[list].source;
  if (source.rebuild && !tables_[list].is_fixed_size_array()) {
    // A list with pointers stays empty, since they referred to the start's items.
    const auto has_target = [](const layout::Column& column) { return !column.target.empty(); };
    if (!tables_[list].is_keyed_by_pointer() &&
        std::ranges::none_of(source.item.columns, has_target))
      source.rebuild(owner, NewRows(*this, list, start_rows));
    return;
  }
  const KeyedItems current(source, owner);
  for (std::size_t index = 0; index < current.items.size(); ++index) {
    write_row(list, no_row, current.items[index].second,
              index < start_rows.size() ? &start_rows[index] : nullptr);
  }
}

}  // namespace mka::attached
