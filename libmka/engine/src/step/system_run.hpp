#pragma once

#include <exception>
#include <vector>

#include "step/routines.hpp"
#include "step/scheduling.hpp"

namespace mka::core {

/// The execution state of one system: its batches in this step, and their undelivered output.
class SystemRun {
 public:
  SystemRun(const Rules& rules, std::size_t routine, Store& store, Routines& routines);

  std::size_t get_routine() const { return routine_; }
  /// Returns the expected duration in its own stage, summed over threads, from its last timed run.
  Profile::Time estimate_cost() const;
  std::size_t get_batch_count() const { return batch_count_; }

  /// Splits this step's rows into batches. Returns whether the system is due on `days`.
  bool prepare(const StepDays& days);
  void set_next_in_chain(SystemRun& follower);
  /// Fuses the later systems of its chain that are due on `days`. Returns their estimated cost.
  Profile::Time fuse_followers(const StepDays& days);
  /// Returns whether an earlier system of its chain runs its batches in this step.
  bool is_fused() const { return is_fused_; }
  /// Returns whether `batch` has rows to process in this system's own stage.
  bool has_work_in(std::size_t batch) const {
    return !is_fused_ || batches_[batch].deferred_groups.size() > 0;
  }
  /// Runs batch `index` of this system and of those fused to it. It may be called on any thread.
  void run_batch(std::size_t index);
  /// Rethrows the exception of the first failed batch. Otherwise returns the total draw count.
  std::uint64_t collect_results();
  /// Delivers messages, effects and events, in order of batch and then of sending.
  void deliver_records();

 private:
  struct alignas(64) Batch {
    std::size_t first_range = 0;
    std::size_t end_range = 0;
    RowRange deferred_groups = {};  // A group that extends past the leader's batch.
    Outbox outbox;
    std::uint64_t draw_count = 0;
    Profile::Time time{};
    std::exception_ptr failure;
  };
  struct DenseWrite {
    ColumnStore* column;
    bool is_last_writer;  // No later system overwrites the column, so it is hashed immediately.
  };

  std::size_t compute_batch_size(std::size_t row_count) const;
  bool runs_over_groups() const { return !grouped_tables_.empty(); }
  bool start_if_due(const StepDays& days);
  void split_batches();
  bool split_groups(const SystemRun& leader);
  Batch& add_batch();
  bool overwrites_fused_column(const SystemRun& leader) const;
  std::span<const RowRange> get_ranges(const Batch& batch) const;
  bool run_rows(Batch& batch, std::span<const RowRange> ranges,
                std::uint64_t initial_draw_count = 0);
  void run_tiles(std::span<const RowRange> ranges, Call& call) const;
  std::uint64_t deliver_records(Channel& channel, std::span<const std::byte> records);

  const Routine& info_;
  std::size_t routine_;
  Routines& routines_;
  const EntityTable* table_ = nullptr;
  bool uses_outbox_ = false;
  bool is_amortized_ = false;
  std::vector<DenseWrite> writes_;
  std::span<const ColumnRef> written_columns_;
  std::vector<const TableRows*> grouped_tables_;  // Other tables whose groups it reads.
  std::vector<Channel*> reductions_;
  std::size_t message_bytes_ = 0;

  SystemRun* next_in_chain_ = nullptr;
  SystemRun* next_fused_ = nullptr;  // Valid for the current step.
  bool is_fused_ = false;
  double deferred_fraction_ = 0;  // Of the grouped rows, when fused.

  std::int32_t days_ = 0;
  std::vector<RowRange> due_rows_;
  std::vector<RowRange> ranges_;
  std::vector<Batch> batches_;  // Never shrinks, so that outboxes are reused.
  std::size_t batch_count_ = 0;
  std::size_t split_row_count_ = 0;  // The table's row count at the last split.
  std::size_t batch_size_ = 0;
  std::uint64_t run_count_ = 0;
  bool is_timed_ = false;
  Profile::Time cost_{};
};

}  // namespace mka::core
