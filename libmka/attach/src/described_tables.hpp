#pragma once

#include <mka/detail/attach/layout.hpp>
#include <mka/state/schema.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <vector>

namespace mka::attached {

/// Maps one table of the schema to its description. Its columns are the owner's keys, then its own
/// key or position, then those of the item.
struct DescribedTable {
  const layout::Table* source = nullptr;
  std::optional<std::size_t> owner = {};  ///< The owning table, if this is a list.
  std::vector<std::size_t> lists = {};
  std::size_t owner_key_count = 0;
  std::size_t first_field = 0;
  bool is_target = false;  ///< Some pointer column refers to it.
  /// For each column: the table that its pointers refer to.
  std::vector<std::optional<std::size_t>> targets = {};
  std::size_t key_column = 0;  ///< The index of the column for `source->key`, if there is one.
  std::optional<std::size_t> sharing_list = {};  ///< Its list `NAME@_shared`, which `lists` omits.
  bool has_conditional_members = false;  ///< One of its columns or lists has an `exists` function.

  /// Returns the description of column `index`, or null for an owner key or a position.
  const layout::Column* find_source_column(std::size_t index) const {
    if (index >= first_field) return &source->item.columns[index - first_field];
    return index == key_column && source->key ? &*source->key : nullptr;
  }
  /// Returns whether its own key identifies each row.
  bool is_keyed() const { return source->key && !source->has_repeated_keys; }
  /// Returns whether the keys are pointers, whose target tables must be loaded first.
  bool is_keyed_by_pointer() const { return source->key && !source->key->target.empty(); }
  /// A set of structs sorts its rows and has no key column.
  bool is_struct_set() const { return source->derives_order && !source->key && source->rebuild; }
  bool is_fixed_size_array() const {
    return !source->dimensions.empty() && source->dimensions.front().length > 0;
  }
};

/// Returns whether `row` of the table `list` belongs to `owner_row` of the table `owner`.
inline bool is_owned_by(const StateView& state, std::size_t list, std::size_t row,
                        std::size_t owner, std::size_t owner_row) {
  const std::size_t key_count = state.schema().tables[owner].keys;
  for (std::size_t key = 0; key < key_count; ++key) {
    if (read_cell(state, {list, key}, row) != read_cell(state, {owner, key}, owner_row))
      return false;
  }
  return key_count > 0 || read_cell(state, {list, 0}, row) == owner_row;
}

/// Returns each owner's first row of `table` in `state`, and then the row count. A list's rows are
/// stored in the order of their owners; throws `ErrorKind::damaged` otherwise.
std::vector<std::uint32_t> compute_first_rows(const std::vector<DescribedTable>& tables,
                                              const StateView& state, std::size_t table);

/// Gives `state`'s own columns a table, and adds all tables to `schema`: those described, in the
/// order of the result and each before its lists, then the clock, then the strings if any, then the
/// auxiliary tables. The result has an entry with no items for the clock and for the strings.
/// `uses_format2_rules` is as in `Identity`.
std::vector<DescribedTable> describe_tables(layout::Item& state, Schema& schema,
                                            bool uses_format2_rules);

}  // namespace mka::attached
