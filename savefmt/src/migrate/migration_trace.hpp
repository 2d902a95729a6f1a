#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/state/schema.hpp>
#include <set>
#include <string>
#include <utility>

#include "migrate/cell_address.hpp"

namespace mka::migrate {

/// What is known about the value that a migration reads from a start cell.
enum class StartValue : std::uint8_t {
  zero,
  nonzero,
  unknown,  ///< The game no longer has the row, or the stored type can't hold the value.
  dropped,  ///< The game no longer has the column, or the saved row that indexes it.
};

/// A value in the type that the migration declares. Text is represented by its hash.
struct TypedValue {
  Type type = Type::i64;
  std::uint64_t raw = 0;

  friend bool operator==(const TypedValue&, const TypedValue&) = default;
};

struct CellWrite {
  TypedValue value;
  bool is_changed = false;
  bool is_list_item = false;
};

/// A column and a named table. It identifies the cells that differ only in their row of that table.
using ColumnGroup = std::pair<std::string, std::string>;
/// Returns the group of the cells that differ from `cell` only in `row`.
ColumnGroup get_column_group(const CellKey& cell, const NamedRow& row);

/// What one run of a migration read and wrote.
struct MigrationTrace {
  struct Read {
    CellAddress cell;
    StartValue status = StartValue::zero;
    TypedValue value = {};
  };
  /// A read of a saved row's cell in a new column, before it had a value.
  struct NewColumnRead {
    bool has_start_value = false;  ///< The game still has the cell.
    bool is_used = false;          ///< The result is already known to depend on it.
  };
  struct Write {
    void add_write(const CellWrite& write);

    CellAddress cell;
    TypedValue value = {};  ///< The last one, or a hash of all writes to a list.
    bool is_changed = false;
    bool is_raw = false;
    std::uint64_t last_raw = 0;   ///< The last value, or a list's last item.
    std::size_t write_count = 0;  ///< Without the appends to a list.
    bool is_read_back = false;    ///< The cell was read after the last write.
    bool is_overwrite = false;    ///< The last write replaced one that was not read back.
  };
  /// The writes to the cells of one column that differ only in their row of one named table.
  struct ColumnWrites {
    std::set<std::string> row_names;
    bool has_change = false;
    bool has_nonzero_value = false;
  };

  void record_column_write(const CellAddress& cell, const CellWrite& write);
  /// Returns the writes to the column of `cell`, if a loop over the table of `row` made them: that
  /// is, if they include a row that was not requested by name, or all enumerated rows.
  const ColumnWrites* find_loop_writes(const CellAddress& cell, const NamedRow& row) const;
  void add_effect(const CellKey& cell, std::uint64_t value);

  std::set<NamedRow> requested;
  std::set<NamedRow> introduced;  ///< New rows that were hidden until this migration's request.
  std::map<std::string, std::set<std::string>> enumerated;  ///< Row names, by table.
  std::map<CellKey, Read> start_reads;
  std::map<CellKey, Write> start_writes;
  /// Writes to the other cells of named rows. Only a `uniform_cells` probe records them.
  std::map<CellKey, Write> saved_writes;
  std::map<CellKey, NewColumnRead> new_column_reads;
  std::map<std::string, TypedValue> largest_saved_values;  ///< By column path.
  std::map<ColumnGroup, ColumnWrites> column_writes;
  /// A hash of all other changes to the state.
  std::uint64_t effects = 0;
};

/// Selects the cells for which a test run of a migration reads other values than the real run.
struct Probe {
  enum class Kind : std::uint8_t {
    none,
    start_cells,      ///< Those in `cells`.
    raw_start_cells,  ///< All start cells, which are changed in the snapshot.
    saved_cells,      ///< All cells that have a saved or assigned value.
    uniform_cells,    ///< All cells of named rows, which read as one value for each column.
    new_columns,
  };

  /// Returns a value of `column` that differs from `raw`, unless it is a reference or text.
  std::uint64_t get_other_value(const CellKey& cell, const ColumnInfo& column,
                                std::uint64_t raw) const;

  Kind kind = Kind::none;
  std::set<CellKey> cells = {};
  /// By column path. Other numbers become 1, or 2 if they are 1, so that they stay valid as an
  /// index or divisor.
  std::map<std::string, TypedValue> values = {};
  /// Whether integers become up to 2^20 instead, which a division doesn't round to zero.
  bool has_huge_integers = false;
};

std::uint64_t combine_hashes(std::uint64_t first, std::uint64_t second);

}  // namespace mka::migrate
