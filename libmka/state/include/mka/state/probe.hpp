#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/simulation.hpp>
#include <optional>
#include <span>
#include <string>

namespace mka {

/// Inspects and edits the state of a running game, for tools.
class Probe {
 public:
  /// Injects a fault: adds `delta` to the raw value at `row` of `column`, and updates the
  /// fingerprint.
  virtual void poke(ColumnRef column, std::size_t row, std::int64_t delta) = 0;

  /// Returns the memory that changes when the cell is next written, or an empty span if there is
  /// none. It is valid until rows move.
  virtual std::span<const std::byte> get_watchpoint_memory(
      ColumnRef /*column*/, std::span<const std::uint64_t> /*identity*/) {
    return {};
  }

  /// Returns the raw value that the cell has now in that memory, without capturing the state.
  /// Returns nothing if the row is unknown, or the value is invalid or needs a capture.
  virtual std::optional<std::uint64_t> get_watchpoint_value(
      ColumnRef /*column*/, std::span<const std::uint64_t> /*identity*/) {
    return std::nullopt;
  }

  /// Returns whether the last step set the dirty bit of the cell, by writing or moving it. Always
  /// true for a game without dirty bits. Not for keyed tables.
  virtual bool changed(ColumnRef /*column*/, std::size_t /*row*/) const { return true; }
  /// Rebuilds every index, and returns the name of the first that was inconsistent, if any.
  virtual std::optional<std::string> rebuild_indices() { return std::nullopt; }
  /// Returns the result of `find_row`, using the game's own indices where it has them.
  virtual std::optional<std::size_t> find(std::size_t table,
                                          std::span<const std::uint64_t> identity,
                                          std::size_t hint) const = 0;

 protected:
  ~Probe() = default;
};

inline Probe& probe_of(Simulation& simulation) { return simulation.get_probe(); }
inline const Probe& probe_of(const Simulation& simulation) { return simulation.get_probe(); }

/// Returns the raw value that `Probe::poke` stores. Throws `ErrorKind::usage` unless `column` is a
/// non-local value column and `row` exists.
std::uint64_t compute_poked_value(const StateView& state, std::uint64_t step, ColumnRef column,
                                  std::size_t row, std::int64_t delta);

}  // namespace mka
