#include <algorithm>
#include <mka/detail/replay/step_digest.hpp>
#include <utility>

namespace mka {
namespace {

void append_bucket_changes(const ColumnDigest& before, const ColumnDigest& after,
                           std::size_t row_count, StepDigest& step_digest) {
  StepDigest::Column& column = step_digest.columns.back();
  column.first_bucket = step_digest.buckets.size();
  column.check_bit_count = compute_check_bit_count(row_count);
  for (std::size_t bucket = 0; bucket < after.buckets.size(); ++bucket) {
    CellsDigest change = after.buckets[bucket];
    if (bucket < before.buckets.size()) change = change.subtract(before.buckets[bucket]);
    if (change == CellsDigest{}) continue;
    step_digest.buckets.push_back({bucket, change});
  }
  column.bucket_count = step_digest.buckets.size() - column.first_bucket;
}

void append_chunk_changes(ColumnRef column_ref, const ColumnDigest& before,
                          const ColumnDigest& after, StepDigest& step_digest) {
  const std::size_t first_chunk = step_digest.chunks.size();
  const std::size_t chunk_count = std::max(before.chunks.size(), after.chunks.size());
  for (std::size_t chunk = 0; chunk < chunk_count; ++chunk) {
    const std::uint64_t hash = after.get_chunk_hash(chunk);
    if (hash == before.get_chunk_hash(chunk)) continue;
    step_digest.chunks.push_back({static_cast<std::uint32_t>(chunk), get_chunk_tag(hash)});
  }
  step_digest.columns.push_back({column_ref,
                                 {after.hash, after.parity},
                                 first_chunk,
                                 step_digest.chunks.size() - first_chunk});
}

}  // namespace

std::string format_writer_name(const RoutineInfo& routine) {
  return std::string(get_role_name(routine.role)) + " " + routine.name;
}

std::uint16_t compute_writer_id(std::string_view name) {
  return static_cast<std::uint16_t>(hash_bytes(std::as_bytes(std::span(name))));
}

const StepDigest::Column* StepDigest::find(ColumnRef column) const {
  const auto found = std::ranges::lower_bound(columns, column, {}, &Column::column);
  return found != columns.end() && found->column == column ? &*found : nullptr;
}

void StepDigest::clear() {
  tables.clear();
  columns.clear();
  chunks.clear();
  has_details = false;
  buckets.clear();
  writers.clear();
  changes.clear();
  writer_names.clear();
  change_log.clear();
  calls.clear();
}

void compute_step_digest(Digest& before, const Digest& after, StepDigest& step_digest) {
  step_digest.clear();
  for (std::size_t table = 0; table < after.tables.size(); ++table) {
    TableDigest& old_table = before.tables[table];
    const TableDigest& current_table = after.tables[table];
    if (old_table.hash == current_table.hash) continue;
    if (old_table.rows != current_table.rows)
      step_digest.tables.push_back({table, current_table.rows});
    for (std::size_t column = 0; column < current_table.columns.size(); ++column) {
      if (old_table.columns[column].hash == current_table.columns[column].hash) continue;
      append_chunk_changes({table, column}, old_table.columns[column],
                           current_table.columns[column], step_digest);
      append_bucket_changes(old_table.columns[column], current_table.columns[column],
                            current_table.rows, step_digest);
      old_table.columns[column] = current_table.columns[column];
    }
    old_table.rows = current_table.rows;
    old_table.hash = current_table.hash;
  }
  before.fingerprint = after.fingerprint;
}

StepDigest::Writer to_recorded_writer(const WriteLogEntry& invocation, std::uint16_t id) {
  if (is_external_write(invocation.kind))
    return {.kind = invocation.kind, .column = invocation.column};
  return {invocation.kind, id,
          static_cast<std::uint32_t>(get_low_bits(invocation.hash, 8 * writer_hash_bytes))};
}

StepDigestBuilder::StepDigestBuilder(Simulation& world)
    : world_(&world), call_counting_(world.get_call_counter().enable()) {
  world.enable_diagnostics();
  before_ = world.digest();
}

void StepDigestBuilder::begin_step() {
  pre_step_changes_.clear();
  const Digest& after = world_->digest();
  initial_fingerprint_ = after.fingerprint;
  if (after.fingerprint == before_.fingerprint) return;
  for (std::size_t table = 0; table < after.tables.size(); ++table) {
    for (std::size_t column = 0; column < after.tables[table].columns.size(); ++column) {
      const ColumnRef column_ref{table, column};
      const std::uint64_t delta = after[column_ref].hash - before_[column_ref].hash;
      if (delta != 0) pre_step_changes_.push_back({0, column_ref, delta});
    }
  }
}

StepDigest& StepDigestBuilder::end_step() {
  const std::uint64_t previous_fingerprint = before_.fingerprint;
  compute_step_digest(before_, world_->digest(), digest_);
  const WriteLog* const log = world_->get_write_log();
  if (log == nullptr) return digest_;
  digest_.has_details = true;
  add_calls();
  // A watched game's parts end before `begin_step`, and their changes are in the log.
  if (log->changes.coverage != ChangeCoverage::none &&
      log->initial_fingerprint == previous_fingerprint) {
    pre_step_changes_.clear();
    initial_fingerprint_ = previous_fingerprint;
  }
  for (const ColumnChange& change : pre_step_changes_) {
    digest_.writers.push_back({.kind = WriterKind::before_step, .column = change.column});
  }
  for (const WriteLogEntry& invocation : log->get_entries())
    digest_.writers.push_back(make_writer(invocation));
  if (log->changes.coverage == ChangeCoverage::none) return digest_;
  // A write that was captured between `begin_step` and the step is in neither list of changes.
  const bool has_gap = log->initial_fingerprint != initial_fingerprint_;
  if (has_gap) return digest_;
  digest_.changes = log->changes;
  std::vector<ColumnChange>& entries = digest_.changes.entries;
  entries.insert(entries.begin(), pre_step_changes_.begin(), pre_step_changes_.end());
  for (ColumnChange& change : entries)
    change.delta = get_low_bits(change.delta, 8 * writer_hash_bytes);
  return digest_;
}

StepDigest::Writer StepDigestBuilder::make_writer(const WriteLogEntry& invocation) {
  if (is_external_write(invocation.kind)) return to_recorded_writer(invocation, 0);
  routines_.resize(world_->get_routines().size());
  RoutineEntry& entry = routines_[invocation.routine];
  if (!entry.is_name_written) {
    const std::string name = format_writer_name(world_->get_routines()[invocation.routine]);
    entry = {compute_writer_id(name), true};
    digest_.writer_names.push_back(name);
  }
  return to_recorded_writer(invocation, entry.id);
}

void StepDigestBuilder::restart(std::uint64_t last_retained_step) {
  StepDigestBuilder restarted(*world_);
  restarted.site_naming_steps_ = std::move(site_naming_steps_);
  std::erase_if(restarted.site_naming_steps_,
                [&](const auto& entry) { return entry.second > last_retained_step; });
  *this = std::move(restarted);
}

void StepDigestBuilder::add_calls() {
  const CallCounter& counter = world_->get_call_counter();
  counter.get_step_calls(digest_.calls);
  for (const StepCalls::Entry& entry : digest_.calls.entries) {
    if (!site_naming_steps_.try_emplace(entry.site_id, world_->clock().step).second) continue;
    if (const CallSite* site = counter.find_site(entry.site_id))
      digest_.calls.new_sites.push_back(*site);
  }
}

void StepDigestBuilder::reset_writer_names() {
  site_naming_steps_.clear();
  for (RoutineEntry& entry : routines_) entry.is_name_written = false;
}

}  // namespace mka
