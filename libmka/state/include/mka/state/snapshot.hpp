#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace mka {

/// A mutable in-memory state, for autosaves, migrations and repairs.
class Snapshot final : public StateView {
 public:
  Snapshot() = default;
  /// Every table starts without rows.
  Snapshot(Identity identity, Schema schema);
  explicit Snapshot(const StateView& view);

  /// Copies `view`, reusing the existing capacity.
  void assign(const StateView& view, Workers& workers);

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return schema_; }
  std::size_t rows(std::size_t table) const override { return tables_[table].rows; }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;
  bool is_in_mid_step() const override { return is_in_mid_step_; }

  Identity& edit_identity() { return identity_; }
  /// Returns the schema, for editing names, targets and delete rules. Add or remove tables and
  /// columns only through the functions below.
  Schema& edit_schema() { return schema_; }

  std::span<std::byte> cells(ColumnRef column);
  std::uint64_t get(ColumnRef column, std::size_t row) const;
  void set(ColumnRef column, std::size_t row, std::uint64_t raw);

  /// Sets the row count of `table` to `rows`. New cells are zero.
  void resize(std::size_t table, std::size_t rows);
  /// As above, but allocates large columns in parallel on `workers`.
  void resize(std::size_t table, std::size_t rows, Workers& workers);
  /// Replaces the rows of `table` with those at the indices `rows`, in that order.
  void select_rows(std::size_t table, std::span<const std::size_t> rows);
  /// Returns the index of the added table. Adding a table or column that equals an existing one
  /// changes nothing.
  std::size_t add_table(TableInfo info);
  void remove_table(std::size_t table);
  ColumnRef add_column(std::size_t table, ColumnInfo info);
  void remove_column(ColumnRef column);

 private:
  struct Table {
    std::size_t rows = 0;
    std::vector<std::vector<std::byte>> columns;
  };

  void resize_column(ColumnRef column);

  Identity identity_;
  Schema schema_;
  std::vector<Table> tables_;
  bool is_in_mid_step_ = false;
};

}  // namespace mka
