#include "step/system_run.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstring>
#include <mka/internal/numbers.hpp>
#include <utility>

#include "rules/chains.hpp"

namespace mka::core {
namespace {

// A batch that writes runs one tile at a time, so that each tile is hashed while it is in cache.
// These four sizes determine a reduction's partial totals, so changing one changes float results.
constexpr std::size_t tile_rows = leaf_rows;
constexpr std::size_t target_batch_count = 64;
constexpr std::size_t min_batch_work = 1'024;  // In rows, including their groups' rows.
constexpr std::size_t max_batch_work = 16'384;
constexpr std::uint64_t runs_per_timing = 32;
// A smaller table stays in cache from one stage to the next anyway.
constexpr std::size_t min_rows_to_fuse_groups = 65'536;

bool rewrites_daily(const Routine& routine, const AccessRequirement& column) {
  const bool is_daily = routine.every == Every::step || routine.every == Every::day;
  return is_daily &&
         std::ranges::any_of(routine.requirements, [&](const AccessRequirement& requirement) {
           return requirement.access == AccessKind::write && requirement.table == column.table &&
                  requirement.name == column.name;
         });
}

}  // namespace

SystemRun::SystemRun(const Rules& rules, std::size_t routine, Store& store, Routines& routines)
    : info_(rules.routines[routine]), routine_(routine), routines_(routines) {
  if (!info_.table.empty()) table_ = store.get_entity_table(rules.schema.table_named(info_.table));
  written_columns_ = rules.plan.access_sets[routine].writes;
  is_amortized_ = table_ != nullptr && info_.every == Every::month;
  for (std::size_t index = 0; index < info_.requirements.size(); ++index) {
    const AccessRequirement& requirement = info_.requirements[index];
    void* const binding = routines.get_bindings(routine)[index];
    uses_outbox_ = uses_outbox_ || requires_outbox(requirement.access);
    if (requirement.access == AccessKind::send) message_bytes_ += requirement.record_bytes;
    if (requirement.access == AccessKind::reduce)
      reductions_.push_back(static_cast<Channel*>(binding));
    if ((requirement.access == AccessKind::groups ||
         requirement.access == AccessKind::own_groups) &&
        requirement.table != info_.table)
      grouped_tables_.push_back(static_cast<TableRows*>(binding));
    if (requirement.access != AccessKind::write) continue;
    const bool is_last_writer = std::ranges::none_of(
        std::span(rules.routines).subspan(routine + 1),
        [&](const Routine& later) { return rewrites_daily(later, requirement); });
    writes_.push_back(
        {&store.get_column(rules.schema.column_named(requirement.table, requirement.name)),
         is_last_writer});
  }
  if (table_ == nullptr) {
    add_batch();
    return;
  }
  // Preallocates the buffers, so that the first steps don't allocate either.
  due_rows_.reserve(table_->ids == nullptr ? 2 : table_->cells.capacity() / 16);
  due_rows_.push_back({0, is_amortized_ ? table_->row_count / 16 : table_->row_count});
  split_batches();
}

/// The result depends only on row counts, since it determines the order of a reduction.
std::size_t SystemRun::compute_batch_size(std::size_t row_count) const {
  if (info_.batch_rows != 0) return info_.batch_rows;
  std::size_t work_per_row = 1;
  for (const TableRows* other : grouped_tables_)
    work_per_row += other->row_count / std::max<std::size_t>(table_->row_count, 1);
  const std::uint64_t total = std::uint64_t{row_count} * work_per_row;
  const auto work =
      std::clamp<std::uint64_t>(total / target_batch_count, min_batch_work, max_batch_work);
  return std::bit_floor(std::max<std::size_t>(static_cast<std::size_t>(work) / work_per_row, 1));
}

SystemRun::Batch& SystemRun::add_batch() {
  if (batch_count_ == batches_.size())
    batches_.emplace_back().outbox.reserve(batch_size_ * message_bytes_);
  Batch& batch = batches_[batch_count_++];
  batch.first_range = batch.end_range = ranges_.size();
  return batch;
}

void SystemRun::split_batches() {
  split_row_count_ = table_->row_count;
  batch_size_ = compute_batch_size(is_amortized_ ? split_row_count_ / 30 : split_row_count_);
  const std::size_t tile =
      writes_.empty() && !is_amortized_ ? batch_size_ : std::min(batch_size_, tile_rows);
  ranges_.clear();
  ranges_.reserve(due_rows_.capacity());
  batch_count_ = 0;
  std::size_t filled = batch_size_;
  for (RowRange remaining : due_rows_) {
    while (remaining.size() > 0) {
      if (filled >= batch_size_) {
        add_batch();
        filled = 0;
      }
      ranges_.push_back(
          {remaining.first, std::min(remaining.end, (remaining.first / tile + 1) * tile)});
      batches_[batch_count_ - 1].end_range = ranges_.size();
      filled += ranges_.back().size();
      remaining.first = ranges_.back().end;
    }
  }
  if (batch_count_ == 0) add_batch();  // A reduction over no rows still has a result.
}

/// Creates one batch for each batch of `leader`, with the groups that start in it. Groups that also
/// end in it run directly after it. Only the last group can extend further, and it is then deferred
/// to this system's own stage. Returns false if a batch would have too many groups to balance the
/// load.
bool SystemRun::split_groups(const SystemRun& leader) {
  const TableRows& grouped = *leader.table_;
  assert(grouped.group_starts.back() == grouped.row_count);
  batch_size_ = 0;  // Forces a new split when the system next runs unfused.
  ranges_.clear();
  batch_count_ = 0;
  std::size_t deferred_row_count = 0;
  for (std::size_t first = 0; batch_count_ < leader.batch_count_;) {
    const std::size_t end_row = leader.get_ranges(leader.batches_[batch_count_]).back().end;
    const auto has_started = [&](std::size_t group) {
      return end_row == grouped.row_count || grouped.get_group_rows(group).first < end_row;
    };
    const std::size_t end = find_partition_row({first, table_->row_count}, has_started);
    if (end - first > max_batch_work) return false;
    const bool is_last_deferred = end > first && grouped.get_group_rows(end - 1).end > end_row;
    Batch& batch = add_batch();
    batch.deferred_groups = {is_last_deferred ? end - 1 : end, end};
    if (is_last_deferred) deferred_row_count += grouped.get_group_rows(end - 1).size();
    ranges_.push_back({first, batch.deferred_groups.first});
    batch.end_range = ranges_.size();
    first = end;
  }
  deferred_fraction_ =
      static_cast<double>(deferred_row_count) / static_cast<double>(grouped.row_count);
  return true;
}

void SystemRun::set_next_in_chain(SystemRun& follower) {
  next_in_chain_ = &follower;
  // A system over the groups gets this many batches, and its first step must not allocate.
  follower.batches_.resize(std::max(follower.batches_.size(), batches_.size()));
  follower.ranges_.reserve(batches_.size());
}

Profile::Time SystemRun::estimate_cost() const {
  return is_fused_ ? std::chrono::duration_cast<Profile::Time>(cost_ * deferred_fraction_) : cost_;
}

bool SystemRun::start_if_due(const StepDays& days) {
  const auto covered_days = days.get_covered_days(info_.every, is_amortized_);
  if (!covered_days) return false;
  days_ = *covered_days;
  is_timed_ = routines_.is_profiling() || run_count_++ % runs_per_timing == 0;
  return true;
}

bool SystemRun::prepare(const StepDays& days) {
  if (is_fused_) return true;
  if (!start_if_due(days)) return false;
  if (is_amortized_) {
    due_rows_.clear();
    append_amortized_rows(*table_, days, due_rows_);
    split_batches();
  } else if (table_ != nullptr && (table_->row_count != split_row_count_ ||
                                   compute_batch_size(split_row_count_) != batch_size_)) {
    due_rows_[0] = {0, table_->row_count};
    split_batches();
  }
  return true;
}

bool SystemRun::overwrites_fused_column(const SystemRun& leader) const {
  for (const SystemRun* member = &leader; member != nullptr; member = member->next_fused_) {
    if (std::ranges::find_first_of(written_columns_, member->written_columns_) !=
        written_columns_.end()) {
      return true;
    }
  }
  return false;
}

Profile::Time SystemRun::fuse_followers(const StepDays& days) {
  Profile::Time cost{};
  if (runs_over_groups()) return cost;  // Only a system over rows can start a chain.
  SystemRun* last = this;
  for (SystemRun* next = next_in_chain_; next != nullptr; next = next->next_in_chain_) {
    // The write log needs each column's hash after each of its writers.
    if (routines_.write_tracker.is_enabled() && next->overwrites_fused_column(*this)) break;
    if (next->table_ == table_) {
      if (!next->prepare(days)) continue;
    } else {
      if (table_->row_count < min_rows_to_fuse_groups || !next->start_if_due(days)) continue;
      if (!next->split_groups(*this)) continue;
    }
    assert(next->batch_count_ == batch_count_);
    next->is_fused_ = true;
    cost += next->cost_;
    last = last->next_fused_ = next;
  }
  return cost;
}

std::span<const RowRange> SystemRun::get_ranges(const Batch& batch) const {
  return std::span(ranges_).subspan(batch.first_range, batch.end_range - batch.first_range);
}

void SystemRun::run_batch(std::size_t index) {
  if (is_fused_) {
    Batch& batch = batches_[index];
    if (!batch.failure) run_rows(batch, {&batch.deferred_groups, 1}, batch.draw_count);
    return;
  }
  for (SystemRun* system = this; system != nullptr; system = system->next_fused_) {
    Batch& batch = system->batches_[index];
    if (!system->run_rows(batch, system->get_ranges(batch))) return;
  }
}

void SystemRun::run_tiles(std::span<const RowRange> ranges, Call& call) const {
  using Hashing = ColumnStore::Hashing;
  // Prefetching the next leaves of several columns would evict this tile from the L1 cache.
  const Hashing immediate_hashing = writes_.size() == 1 ? Hashing::now_with_prefetch : Hashing::now;
  do {
    std::size_t count = 0;
    for (std::size_t row_count = 0; count < ranges.size() && row_count < tile_rows; ++count)
      row_count += ranges[count].size();
    call.row_ranges = ranges.first(count);
    ranges = ranges.subspan(count);
    routines_.invoke_routine(routine_, call);
    for (const DenseWrite write : writes_) {
      const Hashing hashing = write.is_last_writer || routines_.write_tracker.is_enabled()
                                  ? immediate_hashing
                                  : Hashing::later;
      for (const RowRange range : call.row_ranges) write.column->mark_written(range, hashing);
    }
  } while (!ranges.empty());
}

bool SystemRun::run_rows(Batch& batch, std::span<const RowRange> ranges,
                         std::uint64_t initial_draw_count) {
  const Stopwatch stopwatch(is_timed_ ? &batch.time : nullptr);
  Call call;
  call.now = routines_.now;
  call.now.days = days_;
  call.ids = table_ == nullptr ? nullptr : table_->ids;
  call.outbox = &batch.outbox;
  call.draw_count = initial_draw_count;
  call.effects = &routines_.get_effect_channel();
  try {
    run_tiles(ranges, call);
  } catch (...) {
    batch.failure = std::current_exception();
  }
  // Most batches draw no random numbers. Skipping the store avoids invalidating their cache line.
  if (call.draw_count != batch.draw_count) batch.draw_count = call.draw_count;
  return !batch.failure;
}

std::uint64_t SystemRun::collect_results() {
  std::uint64_t draw_count = 0;
  next_fused_ = nullptr;
  is_fused_ = false;
  if (is_timed_) cost_ = {};
  for (Batch& batch : std::span(batches_).first(batch_count_)) {
    if (batch.failure) std::rethrow_exception(batch.failure);
    draw_count += batch.draw_count;
    if (is_timed_) cost_ += std::exchange(batch.time, {});
  }
  if (routines_.is_profiling()) routines_.profile.routines[routine_] += cost_;
  return draw_count;
}

std::uint64_t SystemRun::deliver_records(Channel& channel, std::span<const std::byte> records) {
  if (channel.kind == Channel::Kind::event) {
    std::ranges::copy(records, routines_.events.append(channel, records.size()));
    return 0;
  }
  if (channel.kind != Channel::Kind::effect) {
    Call call;
    call.records = records;
    routines_.run_serially(channel.handlers[0], call);
    return call.draw_count;
  }
  try {
    for (Effect effect; !records.empty(); records = records.subspan(sizeof effect)) {
      std::memcpy(&effect, records.data(), sizeof effect);
      apply_effect(effect);
    }
  } catch (...) {
    routines_.rethrow_with_context(routine_);
  }
  return 0;
}

void SystemRun::deliver_records() {
  const bool is_timed = routines_.is_profiling() && uses_outbox_;
  const Stopwatch stopwatch(is_timed ? &routines_.profile.deliveries[routine_] : nullptr);
  std::uint64_t draw_count = 0;
  bool has_delivered = false;
  for (Batch& batch : std::span(batches_).first(batch_count_)) {
    if (batch.outbox.empty()) continue;
    routines_.write_tracker.begin_invocation(routine_, WriterKind::delivery);
    batch.outbox.for_each([&](Channel& channel, std::span<const std::byte> records) {
      if (channel.kind == Channel::Kind::reduction) {
        channel.partial_totals.insert(channel.partial_totals.end(), records.begin(), records.end());
      } else {
        draw_count += deliver_records(channel, records);
      }
    });
    batch.outbox.clear();
    has_delivered = true;
  }
  for (Channel* reduction : reductions_) {
    if (!reduction->partial_totals.empty())
      draw_count += deliver_records(*reduction, reduction->partial_totals);
    reduction->partial_totals.clear();
  }
  if (has_delivered)
    routines_.report_action({.routine = routine_, .delivery = true, .draws = draw_count});
}

}  // namespace mka::core
