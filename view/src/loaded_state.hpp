#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/internal/cell_json.hpp>
#include <mka/save/inspect.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "request.hpp"

namespace mka::view {

/// Row indices of one table. Every index fits in 32 bits.
using Rows = std::vector<std::uint32_t>;

/// One column's cells, in memory.
class Cells {
 public:
  Cells(const Snapshot& state, ColumnRef column)
      : width_(get_cell_width(state.schema()[column].type)),
        data_(state.read(column, {0, state.rows(column.table)}, nullptr)) {}

  std::uint64_t operator[](std::size_t row) const { return load_cell(data_, width_, row); }

 private:
  std::size_t width_;
  const std::byte* data_;
};

/// A state in memory, with the names of its rows. Thread-safe.
class LoadedState {
 public:
  LoadedState(const StateView& source, Workers& workers);

  const Snapshot& get_snapshot() const { return state_; }
  const Schema& get_schema() const { return state_.schema(); }
  ColumnValues get_values(ColumnRef column) const { return {get_schema(), texts_, column}; }
  Cells get_cells(ColumnRef column) const { return {state_, column}; }

  /// Returns the display name of `row`, or an empty string.
  std::string get_row_name(RowRef row) const;
  /// Returns the display name of the row that the reference `raw` in `column` points to, even if it
  /// is archived.
  std::string get_target_name(ColumnRef column, std::uint64_t raw) const;
  /// Returns text that `locate_row` resolves to `row`. If the table has keys, it is also valid at
  /// other steps.
  std::string format_row_key(RowRef row) const;

  // These return a `Link`, a `Cell` and a `Row` of responses.d.ts.
  Json create_link_json(RowRef row) const;
  Json create_cell_json(ColumnRef column, std::size_t row) const;
  Json create_row_json(RowRef row) const;

 private:
  std::optional<RowRef> find_row_by_id(std::size_t table, std::uint64_t id) const;

  Snapshot state_;
  CellFormatter texts_{state_};
  std::vector<std::optional<std::size_t>> name_columns_;  // By table index.
  mutable std::mutex mutex_;
  mutable std::map<std::size_t, Rows> rows_by_id_;  // Built on first lookup.
};

/// Returns whether `column` is numeric, so that its sum is meaningful.
bool is_quantity(const ColumnValues& values, const ColumnInfo& column);

}  // namespace mka::view
