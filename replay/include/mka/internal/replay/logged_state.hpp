#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/replay/change_codec.hpp>
#include <mka/replay/recording.hpp>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace mka {

/// A state that advances by recorded steps, without game code. It has the cells of each column
/// whose changes were all logged, and the recorded hashes of the other columns, which read as
/// zeros. A table without any cells has no rows. A step costs time in proportion to the leaves that
/// it changes.
class LoggedState final : public StateView {
 public:
  /// Starts at `state`, which has `digest`. Copies its cells only if it is an attached game's.
  LoggedState(const StateView& state, Digest digest);

  std::uint64_t get_step() const { return step_; }
  /// A column without cells has the 16-bit tags of the chunks that recorded steps changed.
  const Digest& get_digest() const { return digest_; }
  bool has_cells(ColumnRef column) const { return get_column(column).has_cells; }
  /// False only for a column without cells whose last change has no diagnostics, as after a cut
  /// that omitted a keyframe.
  bool has_hash(ColumnRef column) const { return get_column(column).has_hash; }
  /// Returns whether `columns`, or all columns if that is empty, have cells that were checked
  /// against the fingerprint. That check requires a hash of every column.
  bool has_verified_cells(std::span<const ColumnRef> columns = {}) const;
  /// Returns whether the rows of `table` can be identified, because its key columns have cells.
  bool has_keys(std::size_t table) const;
  /// Returns the columns without cells, in order.
  std::vector<ColumnRef> list_missing_columns() const;
  /// Returns the last step's changes. Columns that have cells have their true values in it.
  const StepChanges& get_last_changes() const { return changes_; }

  /// Receives a capture that has just been applied.
  using CaptureCallback = std::function<void(const ChangeLog::Capture& capture)>;
  /// Applies the complete step `step`, which must be the next one. Throws `ErrorKind::damaged` if
  /// its log is malformed or the result lacks its fingerprint; the state is then unusable.
  void apply_step(const RecordedStep& step, const CaptureCallback& on_capture = {});
  /// As `apply_step`, and returns the diagnostics that the step would have without a change log.
  StepDigest apply_and_expand_step(const RecordedStep& step,
                                   const CaptureCallback& on_capture = {});
  /// Copies `column` from `source`, in which it must have the same rows and hash.
  void copy_column(const StateView& source, ColumnRef column);

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return schema_; }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  struct Column {
    Bytes cells;
    std::vector<CellsDigest> leaves;
    std::vector<std::size_t> dirty_leaves;  ///< May have duplicates, and leaves past the end.
    bool has_cells = false;
    bool has_hash = true;
    bool is_skipped = false;  ///< The current step omits its changes.
  };

  const Column& get_column(ColumnRef column) const {
    return columns_[codec_.get_column_number(column)];
  }
  Column& get_column(ColumnRef column) { return columns_[codec_.get_column_number(column)]; }
  void load_cells(const StateView& source, ColumnRef column);
  void mark_dirty(ColumnRef column, RowRange range);
  void begin_changes(const RecordedStep& step);
  bool begin_column_change(ColumnRef column_ref);
  void apply_splice(const ChangeLog::Splice& splice);
  void apply_batch(ChangeLog::Batch& batch);
  void rehash_columns(std::size_t position);
  void end_changes(const RecordedStep& step);
  void require_row_counts() const;
  Digest compute_digest_with_buckets() const;
  const Bytes& get_string_bytes() const;

  Identity identity_;
  Schema schema_;
  ChangeCodec codec_;
  Digest digest_;
  std::uint64_t step_;
  std::size_t clock_table_;
  std::optional<std::size_t> string_table_;
  std::vector<Column> columns_;  // By number.
  StepChanges changes_;
  std::vector<ColumnRef> dirty_columns_;
  std::vector<ColumnChange> hash_changes_;  // Of the columns with cells, in the last step.

  StringPool strings_;
  std::size_t used_string_count_ = 0;
  mutable std::mutex string_bytes_mutex_;
  mutable std::optional<Bytes> string_bytes_;  // Encoded on first use.
};

/// Advances `digest` by the diagnostics in `step_digest`. The hashes of changed chunks become
/// 16-bit tags. It ignores the step's change log.
void advance_digest(const StepDigest& step_digest, Digest& digest);

}  // namespace mka
