#include "state_capture.hpp"

#include <format>
#include <mka/state/rows.hpp>

#include "restore_plan.hpp"

namespace mka::attached {

void StateCapture::capture(Mirror::CapturePoint point) {
  capture_at(point, write_tracker ? write_tracker->get_position(true) : 0, true);
  if (point != Mirror::CapturePoint::within_step) change_logger.end_step();
}

void StateCapture::capture_at(Mirror::CapturePoint point, std::size_t position, bool is_in_step) {
  const Clock& clock = simulation_.clock();
  void* const game = simulation_.get_game();
  change_logger.begin_capture(is_in_step);
  try {
    mirror.capture(game, clock, point);
    change_logger.end_capture(position, is_in_step);
  } catch (const Error& error) {
    change_logger.end_capture(position, is_in_step);
    const std::uint64_t step = clock.step + (point == Mirror::CapturePoint::within_step ? 1 : 0);
    throw Error(ErrorKind::game,
                std::format("{} step {}, {}", simulation_.is_in_mid_step() ? "in" : "at", step,
                            error.cause()),
                error.next());
  }
}

void StateCapture::capture_external_writes(Mirror::CapturePoint point) {
  const bool is_before_step = point == Mirror::CapturePoint::within_step;
  capture_at(point, write_tracker && !is_before_step ? write_tracker->get_position(false) : 0,
             is_before_step);
  if (!write_tracker) return;
  write_tracker->log_external_writes(
      mirror.get_digest(), is_before_step ? WriterKind::before_step : WriterKind::after_step);
}

void StateCapture::poke(ColumnRef column_ref, std::size_t row, std::int64_t delta) {
  const std::uint64_t old_fingerprint = simulation_.fingerprint();
  const std::uint64_t raw =
      compute_poked_value(simulation_, simulation_.clock().step, column_ref, row, delta);
  const layout::Column& column =
      *definition_.tables[column_ref.table].find_source_column(column_ref.column);
  if (column.set) column.set(mirror.get_table(column_ref.table).items.at(row), {raw});
  capture_external_writes();
  if (mirror.get_digest().fingerprint != old_fingerprint) return;
  throw Error(ErrorKind::usage,
              std::format("{} cannot be set in row {}",
                          definition_.schema.format_column_name(column_ref), row),
              "Poke a value that the row has, and that the description can write");
}

std::span<const std::byte> StateCapture::get_watchpoint_memory(
    ColumnRef column, std::span<const std::uint64_t> identity) {
  const auto row = find(column.table, identity, no_row);
  return row ? mirror.get_cell_memory(column, *row) : std::span<const std::byte>();
}

std::optional<std::uint64_t> StateCapture::get_watchpoint_value(
    ColumnRef column, std::span<const std::uint64_t> identity) {
  const auto row = find(column.table, identity, no_row);
  if (!row || mirror.get_cell_memory(column, *row).empty()) return std::nullopt;
  try {
    return mirror.read_current_cell(column, *row);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::shared_ptr<const void> StateCapture::get_table_data(std::size_t table) {
  const DescribedTable& described = definition_.tables[table];
  const ItemList& items = mirror.get_table(table).items;
  const bool needs_addresses = mirror.get_table(table).may_have_constants ||
                               (!described.is_keyed() && items.get_address_array());
  if (!needs_addresses) return nullptr;
  return std::make_shared<const CheckpointItems>(
      CheckpointItems{items, mirror.get_table(table).object_numbers});
}

void StateCapture::adopt_object_numbers(const KeptState& checkpoint) {
  for (std::size_t table = 0; table < definition_.tables.size(); ++table) {
    const CheckpointItems* const stored = find_checkpoint_items(checkpoint, table);
    ObjectNumbers& numbers = mirror.get_table(table).object_numbers;
    if (!numbers) continue;
    const bool is_known = stored != nullptr && stored->object_numbers &&
                          stored->object_numbers->size() == numbers->size();
    if (is_known) numbers = stored->object_numbers;
  }
}

std::optional<std::size_t> StateCapture::find(std::size_t table,
                                              std::span<const std::uint64_t> identity,
                                              std::size_t hint) const {
  return find_row(mirror, table, identity, hint);
}

}  // namespace mka::attached
