#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mka/state/schema.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mka {

class Snapshot;

/// Edits an old save during a migration, by names and raw values. `Migrator` is its typed wrapper.
///
/// Each `ColumnInfo` gives the type in which the caller reads or writes the cells. Integers, floats
/// and references are converted if the value is in range, and enum values are translated by name.
/// Writing any other type changes the column's type when the migration ends. A missing table or
/// column is added on first use. Invalid calls throw.
class StateEditor {
 public:
  /// A variable or relation. `key` describes a map's key, or a relation's target.
  struct Keyed {
    std::string table;
    ColumnInfo key = {};
    ColumnInfo value = {};
  };
  /// A key and its value.
  using Entry = std::pair<std::uint64_t, std::uint64_t>;

  virtual ~StateEditor() = default;

  /// Applies all pending edits, and returns the raw state.
  virtual Snapshot& get_snapshot() = 0;

  /// Returns the index of the row `name`. Adds it with its start values if only the current game
  /// has it.
  virtual std::optional<std::size_t> find_row(std::string_view table, std::string_view name) = 0;
  /// As `find_row`, but also adds a row that the game has replaced or dropped. Throws for an
  /// unknown `name`.
  virtual std::size_t get_row(std::string_view table, std::string_view name) = 0;
  virtual std::string get_row_name(std::string_view table, std::size_t row) = 0;
  /// Names the rows of a table that was saved without names.
  virtual void name_rows(std::string_view table, std::vector<std::string> names) = 0;
  /// Adds the rows in `names` that the save lacks, and applies the replacements and drops of the
  /// removed rows that are not in `names`.
  virtual void declare_rows(std::string_view table, const std::vector<std::string>& names) = 0;
  /// Calls `assign`, whose writes apply only to cells that have no saved or assigned value.
  virtual void declare_start_values(const std::function<void()>& assign) = 0;

  virtual std::vector<std::uint64_t> list_ids(std::string_view table) = 0;
  /// Returns the ids in the archive of `table`, which `get` and `set` take too.
  virtual std::vector<std::uint64_t> list_archived_ids(std::string_view table) = 0;
  /// `element` is empty unless the column is an array.
  virtual std::uint64_t get(std::string_view table, const ColumnInfo& column,
                            std::string_view element, std::uint64_t id) = 0;
  virtual void set(std::string_view table, const ColumnInfo& column, std::string_view element,
                   std::uint64_t id, std::uint64_t raw) = 0;
  virtual std::uint64_t create(std::string_view table) = 0;
  /// Creates an entity with the cells, variables and links of `id`, and returns its id.
  virtual std::uint64_t copy_entity(std::string_view table, std::uint64_t id) = 0;
  /// Destroys `id` and applies the delete rules when the migration ends.
  virtual void destroy(std::string_view table, std::uint64_t id) = 0;

  /// Returns the entries of `owner` in ascending key order. A single-valued variable has the key 0.
  virtual std::vector<Entry> list_entries(const Keyed& keyed, std::uint64_t owner) = 0;
  virtual std::optional<std::uint64_t> find_value(const Keyed& keyed, std::uint64_t owner,
                                                  std::uint64_t key) = 0;
  virtual void put_entry(const Keyed& keyed, std::uint64_t owner, Entry entry) = 0;
  /// Erases the entry `key` of `owner`, or all of its entries if `key` is empty.
  virtual void erase(const Keyed& keyed, std::uint64_t owner, std::optional<std::uint64_t> key) = 0;

  virtual std::string get_text(std::uint64_t raw) = 0;
  virtual std::uint64_t add_text(std::string_view text) = 0;
};

}  // namespace mka
