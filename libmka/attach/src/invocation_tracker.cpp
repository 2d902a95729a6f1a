#include "invocation_tracker.hpp"

#include <algorithm>
#include <utility>

namespace mka::attached {
namespace {

constexpr std::size_t max_logged_invocations = 64;

}  // namespace

InvocationTracker::InvocationTracker(const Digest& digest) : fingerprint_(digest.fingerprint) {
  for (const TableDigest& table : digest.tables) {
    for (const ColumnDigest& column : table.columns) hashes_.push_back(column.hash);
  }
}

std::span<const ColumnChange> InvocationTracker::log_changes(const Digest& digest,
                                                             std::size_t position) {
  std::vector<ColumnChange>& entries = log_.changes.entries;
  const std::size_t first_entry = entries.size();
  auto previous_hash = hashes_.begin();
  for (std::size_t table = 0; table < digest.tables.size(); ++table) {
    for (std::size_t column = 0; column < digest.tables[table].columns.size();
         ++column, ++previous_hash) {
      const ColumnRef column_ref{table, column};
      const std::uint64_t delta =
          digest[column_ref].hash - std::exchange(*previous_hash, digest[column_ref].hash);
      if (delta != 0) entries.push_back({position, column_ref, delta});
    }
  }
  fingerprint_ = digest.fingerprint;
  return std::span(entries).subspan(first_entry);
}

// Steps begin lazily, since a watched game's parts end before its step is reported.
void InvocationTracker::begin_step_if_ended() {
  if (!std::exchange(has_step_ended_, false)) return;
  log_.begin_step();
  log_.changes.coverage = ChangeCoverage::invocations;
  log_.initial_fingerprint = fingerprint_;
  invocation_count_ = 0;
  logged_invocation_count_ = 0;
}

bool InvocationTracker::register_invocation(std::size_t routine) {
  begin_step_if_ended();
  if (++invocation_count_ <= max_logged_invocations) return true;
  add_merged_routine(routine);
  return false;
}

void InvocationTracker::add_merged_routine(std::size_t routine) {
  begin_step_if_ended();
  std::vector<std::size_t>& merged = log_.merged_routines;
  if (!std::ranges::contains(merged, routine)) merged.push_back(routine);
}

void InvocationTracker::end_invocation(const Digest& digest, WriterKind kind, std::size_t routine) {
  log_.add(kind, routine, digest.fingerprint);
  log_changes(digest, ++logged_invocation_count_);
}

void InvocationTracker::end_step(const Digest& digest, std::size_t routine) {
  begin_step_if_ended();
  const bool is_merged = invocation_count_ > max_logged_invocations;
  if (is_merged) add_merged_routine(routine);
  end_invocation(digest, is_merged ? WriterKind::merged : WriterKind::routine, routine);
  has_step_ended_ = true;
}

void InvocationTracker::log_external_writes(const Digest& digest, WriterKind kind) {
  const bool is_before_step = kind == WriterKind::before_step;
  if (is_before_step) {
    begin_step_if_ended();
    log_.changes.coverage = ChangeCoverage::invocations_and_start;
  }
  for (const ColumnChange& change :
       log_changes(digest, is_before_step ? 0 : logged_invocation_count_ + 1))
    log_.add_external_write(change.column, kind);
}

}  // namespace mka::attached
