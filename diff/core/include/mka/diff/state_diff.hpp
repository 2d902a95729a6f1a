#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/digest.hpp>
#include <mka/state/view.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka {

/// A cell that differs, a row that only one state has, or a row that is out of order.
struct RowDifference {
  std::string column;  ///< Empty for an entire row.
  std::string key;     ///< What the row was matched by: "row 7", "id 12v3", "from 1v1, to 4v1".
  std::optional<std::size_t> row_a;
  std::optional<std::size_t> row_b;
  std::string a = {};  ///< `a` and `b` are the formatted cell in each state.
  std::string b = {};
  std::string label = {};  ///< The row's cell in its table's label column, if there is one.
};

struct ColumnDifference {
  std::string name;
  std::size_t cell_count = 0;
};

struct TableDifference {
  std::string name;
  std::size_t only_in_a = 0;  ///< A row count, as is `only_in_b`.
  std::size_t only_in_b = 0;
  std::size_t moved_row_count = 0;  ///< Rows at another index. 0 if anything else differs.
  std::vector<ColumnDifference> columns = {};  ///< The differing columns.
  /// The first differing cells of each column, and unmatched rows.
  std::vector<RowDifference> details = {};
  /// If `moved_row_count` is 0 in a described table: the minimum number of shared rows that must
  /// move for the order to be the same.
  std::size_t reordered_row_count = 0;
  /// The first of the rows that `get_reordered_row_count` counts, in a described table.
  std::vector<RowDifference> reordered_rows = {};
  /// Its rows, or their owners, have no ids and were matched by a heuristic on their contents.
  bool is_aligned = false;

  bool differs_only_in_order() const { return moved_row_count > 0; }
  std::size_t get_reordered_row_count() const { return moved_row_count + reordered_row_count; }
};

/// A table or column that is not compared, since the states' schemas differ in it.
struct SchemaNote {
  /// With `table_key`, the table has another kind or key in each state.
  enum class Kind : std::uint8_t { only_in_a, only_in_b, table_key, column_type };

  Kind kind = Kind::only_in_a;
  std::string table;
  std::string column = {};  ///< Empty for an entire table.
  Type type_a = {};         ///< Set only for `Kind::column_type`, as is `type_b`.
  Type type_b = {};

  friend bool operator==(const SchemaNote&, const SchemaNote&) = default;
};

struct StateDiff {
  std::vector<SchemaNote> schema_notes;
  std::vector<TableDifference> tables;  ///< The differing tables.

  bool is_identical() const { return schema_notes.empty() && tables.empty(); }
};

struct StateDiffOptions {
  std::size_t details_per_column = 5;
  /// If both digests are set, chunks with equal hashes are not read.
  const Digest* digest_a = nullptr;
  const Digest* digest_b = nullptr;
};

/// Returns the differences between `a` and `b`. Matches tables and columns by name, and rows by
/// entity or key, so that one inserted row is one difference. Described rows without ids are
/// aligned by their contents, and lists and pointers follow the rows that they refer to. Text cells
/// are compared as strings.
StateDiff diff_states(const StateView& a, const StateView& b, const StateDiffOptions& options = {});

}  // namespace mka
