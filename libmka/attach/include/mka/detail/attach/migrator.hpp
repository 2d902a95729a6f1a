#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mka/detail/attach/described_editor.hpp>
#include <mka/detail/attach/values.hpp>
#include <mka/detail/state/compiler_names.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// Typed migrations for attached games. A value is a number, an enum, a string or a `SavedPointer`.
// Enums are translated by name. An enum value, alternative or constant can also be read and written
// as a string, which is its name.

namespace mka {

class SavedRow;
class SavedTable;
/// The target of a pointer, or nothing for a null pointer.
using SavedPointer = std::optional<SavedRow>;

namespace detail {

template <class V>
concept SavedPointerValue =
    std::same_as<V, SavedRow> || std::same_as<V, SavedPointer> || std::same_as<V, std::nullopt_t>;

/// The result is never destroyed, since a game may load in an exit handler.
template <class V>
const DescribedEditor::ValueType& get_value_type() {
  static const auto* const type = new DescribedEditor::ValueType([] {
    if constexpr (SavedPointerValue<V>) {
      return DescribedEditor::ValueType{Type::link};
    } else if constexpr (std::is_convertible_v<const V&, std::string_view>) {
      return DescribedEditor::ValueType{Type::string};
    } else {
      static_assert(layout::Number<V>,
                    "a migration reads and writes numbers, enums, strings and rows");
      constexpr Type stored_type = layout::get_number_type<V>();
      return DescribedEditor::ValueType{stored_type, normalize_names(enum_names<V>(), stored_type)};
    }
  }());
  return *type;
}

template <class V>
layout::Datum to_migration_datum(const V& value) {
  if constexpr (std::is_convertible_v<const V&, std::string_view>) {
    return {.contents = value};
  } else {
    std::string scratch;
    return layout::to_datum(value, scratch);
  }
}

}  // namespace detail

/// One row of an old save. It is valid until its migration returns.
class SavedRow {
 public:
  SavedRow(DescribedEditor& editor, DescribedEditor::Row row) : editor_(&editor), row_(row) {}

  /// Returns false if the cell is unset: the load then retains the value that the constructor
  /// gives.
  bool has_value(std::string_view column) const { return editor_->has_value(row_, column); }

  /// Throws if the cell is unset, or if `V` cannot represent its value.
  template <class V>
  V get(std::string_view column) const {
    V value{};
    if constexpr (std::same_as<V, SavedPointer>) {
      if (const auto target = editor_->get_pointer(row_, column)) value.emplace(*editor_, *target);
    } else {
      layout::from_datum(editor_->get_value(row_, column, detail::get_value_type<V>()), value);
    }
    return value;
  }
  /// Adds `column` if the save lacks it, and widens an integer column if `value` needs that.
  template <class V>
  void set(std::string_view column, const V& value) const {
    if constexpr (detail::SavedPointerValue<V>) {
      const SavedPointer& target = value;
      editor_->set_pointer(row_, column, target ? std::optional(target->row_) : std::nullopt);
    } else {
      editor_->set_value(row_, column, detail::get_value_type<V>(),
                         detail::to_migration_datum(value));
    }
  }

  /// Returns this row's container `member`: "orders" for the table "units@orders".
  SavedTable get_list(std::string_view member) const;

  /// Appends a copy of this row and its lists to its container. Set the copy's key, if it has one.
  SavedRow copy() const { return {*editor_, editor_->copy_row(row_)}; }
  /// Removes this row and its lists. Pointers to it become null.
  void remove() const { editor_->remove_row(row_); }

  friend bool operator==(const SavedRow&, const SavedRow&) = default;

 private:
  friend class SavedTable;

  DescribedEditor* editor_;
  DescribedEditor::Row row_;
};

/// One container of an old save: a table, or the list of one row.
class SavedTable {
 public:
  SavedTable(DescribedEditor& editor, std::string name, std::optional<std::size_t> owner)
      : editor_(&editor), name_(std::move(name)), owner_(owner) {}

  /// Returns the rows in order, or none if the table is newer than the save.
  std::vector<SavedRow> get_rows() const {
    std::vector<SavedRow> rows;
    if (const auto table = editor_->find_table(name_)) {
      for (const std::size_t number : editor_->list_rows(*table, owner_))
        rows.emplace_back(*editor_, DescribedEditor::Row{*table, number});
    }
    return rows;
  }

  /// Returns the row that has `key`. In a container without keys, `key` is an index.
  template <class Key>
  std::optional<SavedRow> find_row(const Key& key) const {
    const auto table = editor_->find_table(name_);
    if (!table) return std::nullopt;
    const auto row = editor_->find_row(*table, owner_, detail::get_value_type<Key>(),
                                       detail::to_migration_datum(key));
    return row ? std::optional(SavedRow(*editor_, *row)) : std::nullopt;
  }

  /// Inserts a row before `index`, or appends it. Its cells are unset, and its lists are empty.
  SavedRow add_row(std::size_t index = SIZE_MAX) const {
    return {*editor_, editor_->insert_row(editor_->get_table(name_), owner_, index)};
  }
  /// Moves `row`, which must be of the same table, before `index` or to the end of this container.
  void move_row(const SavedRow& row, std::size_t index = SIZE_MAX) const {
    if (row.row_.table != editor_->get_table(name_)) {
      layout::throw_usage_error(
          "a row of " + editor_->get_table_name(row.row_.table) + " cannot move to " + name_,
          "Add a row there, and set its cells");
    }
    editor_->move_row(row.row_, owner_, index);
  }

 private:
  DescribedEditor* editor_;
  std::string name_;
  std::optional<std::size_t> owner_;
};

inline SavedTable SavedRow::get_list(std::string_view member) const {
  return {*editor_, editor_->get_table_name(row_.table).append("@").append(member), row_.number};
}

/// Edits an old save during one `Attach::migration`. Tables and columns have their current names,
/// and the types and rows of the save. Each misuse throws `ErrorKind::usage`.
class AttachedMigrator {
 public:
  explicit AttachedMigrator(DescribedEditor& editor) : editor_(&editor) {}

  /// Returns the row that holds the game's own values.
  SavedRow get_world() const { return {*editor_, {editor_->get_table("world"), 0}}; }
  SavedTable get_table(std::string name) const { return {*editor_, std::move(name), std::nullopt}; }

  /// Returns false if table `name` is newer than the save. The load then retains its initial
  /// contents.
  bool has_table(std::string_view name) const { return editor_->find_table(name).has_value(); }
  /// Adds table `name` if the save lacks it: empty, or with unset elements if it is an array.
  void add_table(std::string_view name) const { editor_->add_table(name); }

  /// Replaces each cell that is set with `convert(From)`. The column gets the type of the result.
  template <class From, class Convert>
  void convert_column(std::string_view table, std::string_view column,
                      const Convert& convert) const {
    using To = std::remove_cvref_t<std::invoke_result_t<const Convert&, From>>;
    const auto convert_cell = [&](DescribedEditor::Row row) {
      const SavedRow saved(*editor_, row);
      saved.set(column, convert(saved.template get<From>(column)));
    };
    editor_->convert_column(table, column, detail::get_value_type<To>(), convert_cell);
  }

 private:
  DescribedEditor* editor_;
};

}  // namespace mka
