#include "log/change_recorder.hpp"

#include <algorithm>
#include <functional>
#include <mka/replay/recorder.hpp>
#include <utility>

#include "log/change_limits.hpp"
#include "log/frame.hpp"
#include "log/step_codec.hpp"

namespace mka {
namespace {

constexpr std::uint64_t max_retry_delay = 1'024;
constexpr std::uint64_t min_steps_between_gaps = 64;
/// A batch takes about a bit for each cell, unless the cells are adjacent and change alike.
constexpr std::uint64_t cells_per_byte = 8;
constexpr std::uint64_t min_cell_limit = 65'536;
/// The two frame headers, the fingerprint, and the counts of a step that changes nothing.
constexpr std::uint64_t min_step_bytes = 2 * frame_header_bytes + 15;
constexpr std::size_t column_change_bytes = 2 + writer_hash_bytes;

constexpr std::uint64_t subtract_saturating(std::uint64_t a, std::uint64_t b) {
  return a > b ? a - b : 0;
}

std::uint64_t count_described_bytes(const StateView& state) {
  const auto& tables = state.schema().tables;
  std::uint64_t byte_count = 0;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    if (tables[table].kind == TableKind::described)
      byte_count += state.rows(table) * count_row_bytes(tables[table]);
  }
  return byte_count;
}

}  // namespace

ChangeRecorder::ChangeRecorder(Simulation& world, std::shared_ptr<ChangeLog> log,
                               std::uint32_t budget)
    : world_(&world),
      log_(std::move(log)),
      budget_(std::min(budget, max_history_budget)),
      codec_(world.schema()),
      statuses_(codec_.get_column_count()),
      encodings_(codec_.get_column_count()),
      log_bytes_(codec_.get_column_count()),
      diagnostic_bytes_(codec_.get_column_count()) {
  for (std::vector<std::size_t>& limits : log_->cell_limits)
    std::ranges::fill(limits, max_logged_cells);
}

void ChangeRecorder::add_change_log(StepDigest& digest, std::uint64_t previous_fingerprint,
                                    std::uint64_t file_bytes) {
  ++step_count_;
  const bool is_log_continuous = log_->initial_fingerprint == previous_fingerprint;
  if (!is_log_continuous) log_->captures.clear();
  choose_encodings(digest, is_log_continuous);
  const std::uint64_t saved_bytes =
      subtract_saturating(budget_ * (file_bytes - section_bytes_ + replaced_bytes_), file_bytes);
  const std::uint64_t step_share = (budget_ - 1) * count_step_bytes(digest);
  ByteSpan encoded = encode_log();
  while (omit_columns(encoded.size(), saved_bytes, step_share)) encoded = encode_log();
  digest.change_log.assign(encoded.begin(), encoded.end());
  update_statuses(digest, saved_bytes + step_share);
  remove_replaced_diagnostics(digest);
  world_->clear_change_log(*log_);
}

void ChangeRecorder::choose_encodings(const StepDigest& digest, bool is_log_continuous) {
  std::ranges::fill(encodings_, ColumnEncoding::deltas);
  const auto mark_if_gap = [&](ColumnRef column) {
    const std::size_t number = codec_.get_column_number(column);
    if (statuses_[number].has_gap) encodings_[number] = ColumnEncoding::absolute;
  };
  const auto& tables = world_->schema().tables;
  for (const ChangeLog::Capture& capture : log_->captures) {
    if (!has_gaps_) break;
    for (const ChangeLog::Batch& batch : capture.batches) mark_if_gap(batch.column);
    for (const ChangeLog::Splice& splice : capture.splices) {
      for (std::size_t column = 0; column < tables[splice.table].columns.size(); ++column)
        mark_if_gap({splice.table, column});
    }
  }
  for (const ColumnRef column : log_->overflowed_columns)
    encodings_[codec_.get_column_number(column)] = ColumnEncoding::omitted;
  if (is_log_continuous) return;
  for (const StepDigest::Column& entry : digest.columns) {
    if (tables[entry.column.table].kind != TableKind::clock)
      encodings_[codec_.get_column_number(entry.column)] = ColumnEncoding::omitted;
  }
}

/// Sets `diagnostic_bytes_`, and returns the size of the step without a change log.
std::uint64_t ChangeRecorder::count_step_bytes(const StepDigest& digest) {
  std::ranges::fill(diagnostic_bytes_, 0);
  std::uint64_t step_bytes = min_step_bytes;
  const auto add_bytes = [&](std::size_t number, std::size_t byte_count) {
    diagnostic_bytes_[number] += byte_count;
    step_bytes += byte_count;
  };
  for (const StepDigest::Column& entry : digest.columns) {
    const std::size_t number = codec_.get_column_number(entry.column);
    add_bytes(number, count_diagnostic_bytes(digest, entry, codec_.get_cell_bytes(number)));
  }
  for (const ColumnChange& change : digest.changes.entries)
    add_bytes(codec_.get_column_number(change.column), column_change_bytes);
  return step_bytes;
}

ByteSpan ChangeRecorder::encode_log() {
  std::ranges::fill(log_bytes_, 0);
  return codec_.encode_changes(*log_, encodings_, log_bytes_);
}

bool ChangeRecorder::is_table_logged(std::size_t table) const {
  for (std::size_t column = 0; column < world_->schema().tables[table].columns.size(); ++column) {
    if (encodings_[codec_.get_column_number({table, column})] != ColumnEncoding::omitted)
      return true;
  }
  return false;
}

/// Returns whether the encoded log exceeds `max_logged_cells` or `max_logged_entries`.
bool ChangeRecorder::exceeds_count_limits() const {
  std::size_t cell_count = 0;
  std::size_t entry_count = 0;
  for (const ChangeLog::Capture& capture : log_->captures) {
    const std::size_t previous_entry_count = entry_count;
    for (const ChangeLog::Splice& splice : capture.splices) {
      if (!is_table_logged(splice.table)) continue;
      cell_count += splice.runs.size();
      ++entry_count;
    }
    for (const ChangeLog::Batch& batch : capture.batches) {
      if (encodings_[codec_.get_column_number(batch.column)] == ColumnEncoding::omitted) continue;
      cell_count += batch.cells.size();
      ++entry_count;
    }
    if (entry_count > previous_entry_count) ++entry_count;  // The capture itself.
  }
  return cell_count > max_logged_cells || entry_count > max_logged_entries;
}

/// If the log exceeds `max_new_row_bytes` or `max_grown_state_bytes`, omits all columns of the
/// table whose splice adds the most bytes, and returns true.
bool ChangeRecorder::omit_growing_table() {
  const auto& tables = world_->schema().tables;
  std::uint64_t total_bytes = 0;
  std::uint64_t largest_bytes = 0;
  std::size_t largest_table = 0;
  for (const ChangeLog::Capture& capture : log_->captures) {
    for (const ChangeLog::Splice& splice : capture.splices) {
      if (!is_table_logged(splice.table)) continue;
      const std::uint64_t byte_count =
          count_new_rows(splice) * count_row_bytes(tables[splice.table]);
      total_bytes += byte_count;
      if (byte_count <= largest_bytes) continue;
      largest_bytes = byte_count;
      largest_table = splice.table;
    }
  }
  if (total_bytes == 0 ||
      (total_bytes <= max_new_row_bytes && count_described_bytes(*world_) <= max_grown_state_bytes))
    return false;
  for (std::size_t column = 0; column < tables[largest_table].columns.size(); ++column)
    encodings_[codec_.get_column_number({largest_table, column})] = ColumnEncoding::omitted;
  return true;
}

/// Omits the most expensive columns until the log of `log_bytes` fits. Returns whether it omitted
/// any. Sizes are those before compression.
bool ChangeRecorder::omit_columns(std::size_t log_bytes, std::uint64_t saved_bytes,
                                  std::uint64_t step_share) {
  if (omit_growing_table()) return true;
  const bool is_too_large = exceeds_count_limits() || log_bytes > max_block_bytes;
  if (!is_too_large && log_bytes <= step_share) return false;

  // A column's cost is the size of its log minus that of the diagnostics that this replaces.
  const auto compute_cost = [&](std::size_t number) {
    const bool replaces_diagnostics = encodings_[number] == ColumnEncoding::deltas;
    return static_cast<std::int64_t>(log_bytes_[number]) -
           static_cast<std::int64_t>(replaces_diagnostics ? diagnostic_bytes_[number] : 0);
  };
  std::int64_t total_cost = 0;
  ranked_columns_.clear();
  for (std::size_t number = 0; number < encodings_.size(); ++number) {
    if (log_bytes_[number] == 0) continue;
    ranked_columns_.push_back(number);
    total_cost += compute_cost(number);
  }
  if (!is_too_large && std::cmp_less_equal(total_cost, step_share)) return false;
  std::ranges::sort(ranked_columns_, std::greater(),
                    [&](std::size_t number) { return std::pair(compute_cost(number), number); });
  bool has_omitted = false;
  const auto omit_column = [&](std::size_t number) {
    total_cost -= compute_cost(number);
    encodings_[number] = ColumnEncoding::omitted;
    has_omitted = true;
  };
  // A column that is being retried may not spend what earlier steps have saved.
  for (const std::size_t number : ranked_columns_) {
    const bool is_retry = statuses_[number].retry_delay > 0 || statuses_[number].has_gap;
    if (is_retry && std::cmp_greater(total_cost, step_share) && compute_cost(number) > 0)
      omit_column(number);
  }
  for (const std::size_t number : ranked_columns_) {
    const bool exceeds_budget = std::cmp_greater(total_cost, saved_bytes + step_share);
    if (encodings_[number] != ColumnEncoding::omitted &&
        (exceeds_budget || (is_too_large && !has_omitted)))
      omit_column(number);
  }
  return has_omitted;
}

void ChangeRecorder::remove_replaced_diagnostics(StepDigest& digest) {
  const auto is_replaced = [&](ColumnRef column) {
    return encodings_[codec_.get_column_number(column)] == ColumnEncoding::deltas;
  };
  for (std::size_t number = 0; number < encodings_.size(); ++number) {
    if (encodings_[number] == ColumnEncoding::deltas) replaced_bytes_ += diagnostic_bytes_[number];
  }
  std::erase_if(digest.columns,
                [&](const StepDigest::Column& entry) { return is_replaced(entry.column); });
  std::erase_if(digest.changes.entries,
                [&](const ColumnChange& change) { return is_replaced(change.column); });
}

/// Suspends the omitted columns, ends the suspensions that are due, and sets the cell limits.
void ChangeRecorder::update_statuses(const StepDigest& digest, std::uint64_t available_bytes) {
  // The limit only bounds the log's memory, so it is raised in large steps.
  const auto required_limit = static_cast<std::size_t>(std::clamp<std::uint64_t>(
      std::min<std::uint64_t>(available_bytes, max_logged_cells) * cells_per_byte, min_cell_limit,
      max_logged_cells));
  if (!has_gaps_ && required_limit <= cell_limit_ &&
      !std::ranges::contains(encodings_, ColumnEncoding::omitted))
    return;
  if (required_limit > cell_limit_) cell_limit_ = std::min(2 * required_limit, max_logged_cells);
  has_gaps_ = false;
  for (std::size_t number = 0; number < statuses_.size(); ++number) {
    ColumnStatus& status = statuses_[number];
    const ColumnRef column = codec_.get_column_ref(number);
    std::size_t& limit = log_->cell_limits[column.table][column.column];
    if (encodings_[number] == ColumnEncoding::omitted) {
      if (digest.find(column) != nullptr && !std::exchange(status.has_gap, true))
        status.is_gap_isolated = step_count_ - status.resume_step > min_steps_between_gaps;
      if (limit != 0) {
        status.retry_delay = std::clamp<std::uint64_t>(2 * status.retry_delay, 1, max_retry_delay);
        status.retry_step = step_count_ + status.retry_delay;
      }
    } else if (log_bytes_[number] > 0) {
      status.retry_delay = 0;
    }
    limit = status.retry_step > step_count_ + 1 ? 0 : cell_limit_;
    has_gaps_ = has_gaps_ || status.has_gap || status.retry_delay > 0;
  }
}

void ChangeRecorder::on_keyframe() {
  for (std::size_t number = 0; number < statuses_.size() && has_gaps_; ++number) {
    ColumnStatus& status = statuses_[number];
    if (std::exchange(status.has_gap, false)) {
      status.gap_end_step = world_->clock().step;
      status.resume_step = step_count_;
    }
    status.retry_step = 0;
    // After an isolated large step, such as a level load, the column may spend savings again.
    if (std::exchange(status.is_gap_isolated, false) || status.retry_delay == 1)
      status.retry_delay = 0;
    const ColumnRef column = codec_.get_column_ref(number);
    log_->cell_limits[column.table][column.column] = cell_limit_;
  }
}

void ChangeRecorder::on_restore(std::uint64_t retained_step) {
  for (ColumnStatus& status : statuses_) {
    if (status.gap_end_step <= retained_step) continue;
    status.has_gap = has_gaps_ = true;
  }
  world_->clear_change_log(*log_);
}

}  // namespace mka
