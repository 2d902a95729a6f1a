#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/calendar.hpp>
#include <mka/detail/state/identity.hpp>
#include <mka/state/schema.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// Rows `first` up to but not including `end`.
struct RowRange {
  std::size_t first = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - first; }
  friend bool operator==(RowRange, RowRange) = default;
};

/// Read access to a complete simulation state, as named tables of typed columns. Running games,
/// save files and snapshots implement it. Concurrent reads are safe.
class StateView {
 public:
  virtual ~StateView() = default;

  virtual const Identity& identity() const = 0;
  virtual const Schema& schema() const = 0;
  virtual std::size_t rows(std::size_t table) const = 0;

  /// Returns the cells of `range` in native byte order, in the view's own memory or in `scratch`,
  /// which must be large enough and aligned for their type. Reading complete chunks is fastest.
  virtual const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const = 0;

  /// Returns whether a step began and did not finish, so that the cells are not a valid state.
  virtual bool is_in_mid_step() const { return false; }

  /// Brings the view up to date with writes that an attached game has made to its own structs
  /// since its last step. Saving, copying and `Simulation::fingerprint` call it. If there were such
  /// writes, no other thread may be in `read` meanwhile. Other views are always up to date.
  virtual void synchronize() const {}
};

/// Like `read`, but the cells always end up in `out`.
void copy_cells(const StateView& view, ColumnRef column, RowRange range, std::byte* out);

std::uint64_t read_cell(const StateView& view, ColumnRef column, std::size_t row);
std::vector<std::uint64_t> read_cells(const StateView& view, ColumnRef column, RowRange range);

/// Returns the total size in bytes of all cells in `view`.
std::uint64_t state_bytes(const StateView& view);

/// The row of the clock table.
struct Clock {
  std::uint64_t step = 0;
  std::uint64_t seed = 0;
  Calendar calendar;
  std::uint32_t next_timer = 0;

  Date date() const { return calendar.compute_date(step); }
  /// Returns text such as "step 365 (1445-11-11)".
  std::string format_step() const { return calendar.format_step(step); }
};

/// Returns the clock of `view`. Throws `ErrorKind::damaged` if it is invalid.
Clock read_clock(const StateView& view);

/// A cell at which a state violates the rules of its schema.
struct ValidationError {
  ColumnRef column;
  std::size_t row = 0;
  std::string cause;  ///< The message, including the location.
};

/// Validates references, row order, id allocation, text and the clock, and returns the first error.
/// Only a valid state can be loaded.
std::optional<ValidationError> find_validation_error(const StateView& view);
/// Throws `ErrorKind::damaged` if `find_validation_error(view)` finds an error.
void require_valid_state(const StateView& view);

}  // namespace mka
