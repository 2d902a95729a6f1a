#pragma once

#include <cstddef>
#include <functional>
#include <mka/detail/attach/layout.hpp>
#include <mka/state/schema.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// Edits an old save of an attached game during one migration. It is the type-erased core under
/// `AttachedMigrator` and the C API. Each misuse throws a usage error.
///
/// A row keeps its number until the migration ends: added rows get the next numbers, and removed
/// rows leave gaps. Positions, the owner columns of lists, and pointers are rewritten at the end.
/// Cells that the save has no value for are *unset*: see <mka/internal/state/unset_cells.hpp>.
class DescribedEditor {
 public:
  struct Row {
    std::size_t table = 0;
    std::size_t number = 0;

    friend bool operator==(Row, Row) = default;
  };

  /// How the caller represents a cell. Numbers are converted to and from the stored type. As a
  /// string, an enum value, alternative or constant is its name, and flags are "a|b"; no flags and
  /// a null constant are empty.
  struct ValueType {
    Type type = Type::i64;
    /// The names of the caller's enum. If empty, the column's names in the current game apply.
    EnumNames names = {};
  };

  /// Returns the index of table `name`, or nothing if it is newer than the save.
  virtual std::optional<std::size_t> find_table(std::string_view name) = 0;
  /// Returns the index of table `name`, and throws if it is newer than the save.
  virtual std::size_t get_table(std::string_view name) = 0;
  /// Adds table `name` if the save lacks it: empty, or with unset elements if it is an array.
  virtual void add_table(std::string_view name) = 0;
  virtual std::string get_table_name(std::size_t table) const = 0;

  /// Returns how many row numbers `table` has allocated, including those of removed rows.
  virtual std::size_t get_row_count(std::size_t table) const = 0;
  /// Returns the numbers of the rows in one container, in order. `owner` is a row number of the
  /// owning table if `table` is a list, and empty otherwise. The next edit invalidates the result.
  virtual const std::vector<std::size_t>& list_rows(std::size_t table,
                                                    std::optional<std::size_t> owner) = 0;
  /// Returns the row of that container that has `key`, or has it as its index if there are no keys.
  virtual std::optional<Row> find_row(std::size_t table, std::optional<std::size_t> owner,
                                      const ValueType& type, const layout::Datum& key) = 0;
  /// Inserts a row of unset cells before `index` of that container, or appends it if `index` is
  /// `SIZE_MAX`.
  virtual Row insert_row(std::size_t table, std::optional<std::size_t> owner,
                         std::size_t index) = 0;
  /// Appends a copy of `row` and its lists to the container of `row`. The copy's key is unset.
  virtual Row copy_row(Row row) = 0;
  /// Removes `row` from its container, and inserts it as `insert_row` does.
  virtual void move_row(Row row, std::optional<std::size_t> owner, std::size_t index) = 0;
  /// Removes `row` and its lists. Pointers to it become null, and rows that they key are removed.
  virtual void remove_row(Row row) = 0;

  /// Returns false for an unset cell, and for a removed row.
  virtual bool has_value(Row row, std::string_view column) = 0;
  /// Each getter throws for an unset cell. Text stays valid until the migration ends, and a zero
  /// byte follows it. Each setter adds `column` if the save lacks it, with its other cells unset.
  virtual layout::Datum get_value(Row row, std::string_view column, const ValueType& type) = 0;
  virtual void set_value(Row row, std::string_view column, const ValueType& type,
                         const layout::Datum& value) = 0;
  /// An empty target is a null pointer.
  virtual std::optional<Row> get_pointer(Row row, std::string_view column) = 0;
  virtual void set_pointer(Row row, std::string_view column, std::optional<Row> target) = 0;

  /// Gives `column` a new `type`, and calls `convert` for each row whose cell is set. During the
  /// calls, getters read the old cells and setters write the new ones. A cell that `convert` does
  /// not write becomes unset. It does nothing if the save lacks `table` or `column`.
  virtual void convert_column(std::string_view table, std::string_view column,
                              const ValueType& type, const std::function<void(Row)>& convert) = 0;

 protected:
  ~DescribedEditor() = default;
};

}  // namespace mka
