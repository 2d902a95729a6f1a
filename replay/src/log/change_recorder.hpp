#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/internal/replay/change_codec.hpp>
#include <vector>

namespace mka {

/// Adds an attached game's change log to each step's digest, within the history budget.
///
/// The budget is cumulative: the file may be `budget` times as large as it would be with only
/// diagnostics. If a step's log exceeds what remains, its largest columns are omitted, and keep
/// their diagnostics. Such a column is then *suspended*, so that the game pays nothing for it. It
/// is retried after 1, 2, 4... steps and at each keyframe, and resumes once a single step's share
/// of the budget pays for it.
///
/// A reader lacks the cells of an omitted column until the next keyframe. Until then the column
/// keeps its diagnostics, and its cells are stored with their old values.
class ChangeRecorder {
 public:
  /// Logs the changes of `world` in `log`, which is from `world.create_change_log()`.
  ChangeRecorder(Simulation& world, std::shared_ptr<ChangeLog> log, std::uint32_t budget);

  /// Sets `digest.change_log` for the step that the world has just run from the state with
  /// `previous_fingerprint`, and removes the diagnostics that the log replaces. `file_bytes` is the
  /// size of the file so far.
  void add_change_log(StepDigest& digest, std::uint64_t previous_fingerprint,
                      std::uint64_t file_bytes);
  /// Counts the compressed section of that step's log, which has `section_bytes`.
  void count_section(std::size_t section_bytes) { section_bytes_ += section_bytes; }
  /// The file has a new keyframe of the world's current step.
  void on_keyframe();
  /// The world was restored, and the file has discarded its keyframes after `retained_step`.
  void on_restore(std::uint64_t retained_step);

 private:
  struct ColumnStatus {
    bool has_gap = false;  ///< Changes were omitted since the last keyframe.
    /// The step of the keyframe that ended the last gap, or 0.
    std::uint64_t gap_end_step = 0;
    /// The number of steps of the last suspension. 0 once a retry has succeeded.
    std::uint64_t retry_delay = 0;
    std::uint64_t retry_step = 0;   ///< A value of `step_count_`.
    std::uint64_t resume_step = 0;  ///< The `step_count_` at which the last gap ended.
    bool is_gap_isolated = false;   ///< Many steps without a gap preceded the current one.
  };

  void choose_encodings(const StepDigest& digest, bool is_log_continuous);
  std::uint64_t count_step_bytes(const StepDigest& digest);
  ByteSpan encode_log();
  bool is_table_logged(std::size_t table) const;
  bool exceeds_count_limits() const;
  bool omit_growing_table();
  bool omit_columns(std::size_t log_bytes, std::uint64_t saved_bytes, std::uint64_t step_share);
  void remove_replaced_diagnostics(StepDigest& digest);
  void update_statuses(const StepDigest& digest, std::uint64_t available_bytes);

  Simulation* world_;
  std::shared_ptr<ChangeLog> log_;
  std::uint64_t budget_;
  ChangeCodec codec_;
  std::uint64_t step_count_ = 0;
  std::uint64_t section_bytes_ = 0;   // Of all logs in the file.
  std::uint64_t replaced_bytes_ = 0;  // Of all diagnostics that they replaced.
  // By column number.
  std::vector<ColumnStatus> statuses_;
  std::vector<ColumnEncoding> encodings_;
  std::vector<std::size_t> log_bytes_;         // In the current step.
  std::vector<std::size_t> diagnostic_bytes_;  // In the current step.
  std::vector<std::size_t> ranked_columns_;    // A scratch buffer.
  bool has_gaps_ = false;                      // Some column has a gap or a retry delay.
  std::size_t cell_limit_ = 0;                 // Of each column that is not suspended.
};

}  // namespace mka
