#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <span>
#include <vector>

namespace mka {

/// Recordings store these numbers.
enum class WriterKind : std::uint8_t {
  routine,
  delivery,     ///< The messages and writes that a system deferred to the end of its stage.
  merged,       ///< Routines that alternated too often to be logged individually.
  before_step,  ///< An external write between the previous step's record and this step.
  after_step,   ///< An external write between this step and its record.
};

constexpr bool is_external_write(WriterKind kind) {
  return kind == WriterKind::before_step || kind == WriterKind::after_step;
}

/// One invocation of a writer in a step. Consecutive calls of one routine form one entry.
struct WriteLogEntry {
  WriterKind kind = WriterKind::routine;
  std::size_t routine = 0;  ///< An index into `Simulation::routines`.
  std::uint64_t hash = 0;   ///< The hash of all that it may have written, after it ran.
  ColumnRef column = {};    ///< The column of an external write.
};

/// The change that one invocation made to the hash of one column.
struct ColumnChange {
  /// 0 is before the step. Invocations count from 1, and the position after the last one is after
  /// the step.
  std::size_t position = 0;
  ColumnRef column = {};
  std::uint64_t delta = 0;  ///< The new hash minus the old one.

  friend bool operator==(const ColumnChange&, const ColumnChange&) = default;
};

/// What a step's column changes cover. Recordings store these numbers.
enum class ChangeCoverage : std::uint8_t {
  none,         ///< The game has access sets instead, or the file's format is older than 3.
  invocations,  ///< A write before the step may be included in the first invocation.
  invocations_and_start,
};

/// The columns that each invocation of a step changed.
struct ColumnChanges {
  ChangeCoverage coverage = ChangeCoverage::none;
  std::vector<ColumnChange> entries = {};  ///< In the order of their positions.

  void clear() {
    coverage = ChangeCoverage::none;
    entries.clear();
  }

  friend bool operator==(const ColumnChanges&, const ColumnChanges&) = default;
};

/// The writers of the last step, in order. Two runs that start a step in equal states have equal
/// logs up to the first writer whose output differs.
class WriteLog {
 public:
  /// Beyond this many entries, a game should log unbounded invocations as `WriterKind::merged`.
  static constexpr std::size_t initial_capacity = 256;

  WriteLog() { entries_.reserve(initial_capacity); }

  ColumnChanges changes;
  /// The fingerprint from which `changes` start, if they cover anything.
  std::uint64_t initial_fingerprint = 0;
  /// The routines that ran in `WriterKind::merged` entries, each listed at least once.
  std::vector<std::size_t> merged_routines;

  std::span<const WriteLogEntry> get_entries() const { return entries_; }
  bool is_at_capacity() const { return entries_.size() >= initial_capacity; }

  void begin_step() {
    entries_.clear();
    changes.clear();
    merged_routines.clear();
  }
  void add(WriterKind kind, std::size_t routine, std::uint64_t hash) {
    entries_.push_back({kind, routine, hash});
  }
  void add_external_write(ColumnRef column, WriterKind kind = WriterKind::after_step) {
    for (const WriteLogEntry& entry : entries_) {
      if (entry.kind == kind && entry.column == column) return;
    }
    entries_.push_back({.kind = kind, .column = column});
  }

 private:
  std::vector<WriteLogEntry> entries_;
};

}  // namespace mka
