#pragma once

#include <mka/internal/checkpoint_builder.hpp>
#include <mka/state/probe.hpp>
#include <optional>

#include "change_logger.hpp"
#include "invocation_tracker.hpp"
#include "mirror.hpp"

namespace mka::attached {

/// Copies the structs of an attached game to columns, and gives tools access to those cells.
class StateCapture final : public Probe, public detail::CheckpointSource {
 public:
  StateCapture(const AttachedSimulation& simulation, const AttachedDefinition& definition)
      : mirror(definition), simulation_(simulation), definition_(definition) {}

  Mirror mirror;
  std::optional<InvocationTracker> write_tracker;  ///< Empty until diagnostics are enabled.
  ChangeLogger change_logger{mirror};

  /// Updates `mirror` within a step, or at its end. Throws a game error that names the step if the
  /// structs are invalid.
  void capture(Mirror::CapturePoint point = Mirror::CapturePoint::between_steps);
  /// Calls `capture`, and logs each changed column as an external write: before the step if `point`
  /// is `within_step`, and otherwise after it.
  void capture_external_writes(Mirror::CapturePoint point = Mirror::CapturePoint::between_steps);
  /// Declares that the items of the last capture are the objects of `checkpoint`, which was
  /// restored.
  void adopt_object_numbers(const KeptState& checkpoint);

  void poke(ColumnRef column_ref, std::size_t row, std::int64_t delta) override;
  std::span<const std::byte> get_watchpoint_memory(
      ColumnRef column, std::span<const std::uint64_t> identity) override;
  std::optional<std::uint64_t> get_watchpoint_value(
      ColumnRef column, std::span<const std::uint64_t> identity) override;
  std::optional<std::size_t> find(std::size_t table, std::span<const std::uint64_t> identity,
                                  std::size_t hint) const override;
  std::uint64_t get_leaf_hash(ColumnRef column, std::size_t leaf) const override {
    return mirror.get_column(column).get_leaf_hash(leaf);
  }
  std::shared_ptr<const std::byte> share_leaf(ColumnRef column, std::size_t leaf) override {
    return mirror.get_column(column).share_leaf(leaf);
  }
  std::shared_ptr<const detail::SharedStrings> share_strings() override {
    return mirror.get_strings();
  }
  /// Returns the table's `CheckpointItems` if a restore needs addresses to identify its items.
  std::shared_ptr<const void> get_table_data(std::size_t table) override;

 private:
  void capture_at(Mirror::CapturePoint point, std::size_t position, bool is_in_step);

  const AttachedSimulation& simulation_;
  const AttachedDefinition& definition_;
};

}  // namespace mka::attached
