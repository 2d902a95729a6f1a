#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <string>
#include <vector>

namespace mka {

/// `count` rows that start at `source_row` before a capture, and at `row` after it.
struct RowRun {
  std::uint32_t row = 0;
  std::uint32_t source_row = 0;
  std::uint32_t count = 0;

  friend bool operator==(const RowRun&, const RowRun&) = default;
};

struct CellChange {
  std::uint64_t before = 0;  ///< A raw value. 0 in a new row.
  std::uint64_t after = 0;
  std::uint32_t row = 0;

  friend bool operator==(const CellChange&, const CellChange&) = default;
};

/// The cells that an attached game has changed, from `Simulation::create_change_log`. Applying the
/// captures in order to the state that has `initial_fingerprint` gives the state at the last
/// capture, except for the clock table, the string table and `overflowed_columns`.
///
/// The simulation appends to the log, and its reader calls `Simulation::clear_change_log` after
/// each step. A restore clears it too, as does the start of a step if it still holds an earlier
/// one.
struct ChangeLog {
  /// Rows of `table` were inserted, removed or reordered. It applies to all of the table's columns.
  /// A run contains the same objects before and after: those that have equal keys, or without keys
  /// equal addresses or positions. The rows of a list move with their owner.
  struct Splice {
    std::size_t table = 0;
    std::size_t row_count = 0;
    /// In the order of `row`. No two overlap, in rows or in source rows. All other rows are new,
    /// and their cells are 0 until a batch changes them.
    std::vector<RowRun> runs = {};

    friend bool operator==(const Splice&, const Splice&) = default;
  };
  struct Batch {
    ColumnRef column = {};
    std::vector<CellChange> cells = {};  ///< Not empty, and in strictly increasing row order.

    friend bool operator==(const Batch&, const Batch&) = default;
  };
  /// The differences that one comparison with the game's structs found. Its splices apply first.
  struct Capture {
    /// The invocation that made the changes, as in `ColumnChange::position`. Consecutive captures
    /// may have equal positions.
    std::size_t position = 0;
    std::vector<Splice> splices = {};  ///< In table order, at most one per table.
    std::vector<Batch> batches = {};   ///< In column order, at most one per column.

    friend bool operator==(const Capture&, const Capture&) = default;
  };

  /// By table and column: the maximum number of changed cells to log until the log is cleared. The
  /// reader may change it between steps. A column whose limit is 0 costs nothing.
  std::vector<std::vector<std::size_t>> cell_limits;

  std::uint64_t initial_fingerprint = 0;
  std::vector<Capture> captures;  ///< None is empty, unless columns have overflowed.
  /// The columns that exceeded their limit, in order. They have no batches.
  std::vector<ColumnRef> overflowed_columns;
  /// The contents of each nonzero `after` value in a pooled column. Some may be repeated or unused.
  std::vector<std::string> strings;
};

}  // namespace mka
