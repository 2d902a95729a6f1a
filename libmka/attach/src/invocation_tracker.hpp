#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/write_log.hpp>
#include <span>
#include <vector>

namespace mka::attached {

/// Fills a `WriteLog` by comparing the column hashes of consecutive captures.
class InvocationTracker {
 public:
  explicit InvocationTracker(const Digest& digest);

  const WriteLog& get_log() const { return log_; }
  /// Returns the `ColumnChange::position` of the running invocation if `is_in_step`, and otherwise
  /// the one after the last step.
  std::size_t get_position(bool is_in_step) const {
    return is_in_step && has_step_ended_ ? 1 : logged_invocation_count_ + 1;
  }

  /// Counts an invocation of `routine`, and returns whether it gets its own entry. Each entry costs
  /// a capture, so invocations beyond `max_logged_invocations` are merged into the step's last
  /// entry.
  bool register_invocation(std::size_t routine);
  /// Records that `routine` ran as part of a merged entry.
  void add_merged_routine(std::size_t routine);
  void end_invocation(const Digest& digest, WriterKind kind, std::size_t routine);
  /// Logs the step's last entry, which belongs to the step routine `routine`.
  void end_step(const Digest& digest, std::size_t routine);
  /// Logs each column that has changed since the last capture as an external write of `kind`.
  void log_external_writes(const Digest& digest, WriterKind kind);

 private:
  void begin_step_if_ended();
  /// Logs each column whose hash differs from the last one seen, and returns the new entries.
  std::span<const ColumnChange> log_changes(const Digest& digest, std::size_t position);

  WriteLog log_;
  std::vector<std::uint64_t> hashes_;  // Of each column at the last capture.
  std::size_t invocation_count_ = 0;   // Includes merged invocations.
  std::size_t logged_invocation_count_ = 0;
  std::uint64_t fingerprint_;  // At the last capture.
  bool has_step_ended_ = true;
};

}  // namespace mka::attached
