#include <algorithm>
#include <format>
#include <mka/internal/replay/logged_state.hpp>
#include <mka/internal/state/sketch.hpp>
#include <mka/state/rows.hpp>
#include <set>
#include <utility>

#include "log/change_limits.hpp"

namespace mka {
namespace {

[[noreturn]] void throw_change_log_error(std::uint64_t step, std::string_view cause) {
  throw Error(ErrorKind::damaged, std::format("the change log of step {} {}", step, cause),
              "Get another copy, or replay it with the game");
}

constexpr RowRange get_rows_of_leaf(std::size_t row_count, std::size_t leaf) {
  return {std::min(leaf * leaf_rows, row_count), std::min((leaf + 1) * leaf_rows, row_count)};
}

/// Appends `column`, an entry of `source`, to `target` with its chunks and buckets.
void copy_column_entry(const StepDigest& source, StepDigest::Column column, StepDigest& target) {
  const auto chunks = source.get_chunks(column);
  const auto buckets = source.get_buckets(column);
  column.first_chunk = target.chunks.size();
  column.first_bucket = target.buckets.size();
  target.chunks.insert(target.chunks.end(), chunks.begin(), chunks.end());
  target.buckets.insert(target.buckets.end(), buckets.begin(), buckets.end());
  target.columns.push_back(column);
}

void apply_column_entry(const StepDigest& step_digest, const StepDigest::Column& entry,
                        Digest& digest) {
  ColumnDigest& column = digest.tables[entry.column.table].columns[entry.column.column];
  static_cast<CellsDigest&>(column) = entry.digest;
  for (const auto [chunk, tag] : step_digest.get_chunks(entry)) {
    if (chunk >= column.chunks.size()) column.chunks.resize(std::size_t{chunk} + 1);
    column.chunks[chunk] = tag;
  }
}

}  // namespace

void advance_digest(const StepDigest& step_digest, Digest& digest) {
  for (const StepDigest::Table& table : step_digest.tables)
    digest.tables[table.table].rows = table.row_count;
  for (const StepDigest::Column& entry : step_digest.columns)
    apply_column_entry(step_digest, entry, digest);
}

LoggedState::LoggedState(const StateView& state, Digest digest)
    : identity_(state.identity()),
      schema_(state.schema()),
      codec_(schema_),
      digest_(std::move(digest)),
      step_(read_clock(state).step),
      clock_table_(schema_.table_named(clock_table)),
      string_table_(schema_.find(string_table)),
      columns_(codec_.get_column_count()) {
  if (!is_attached_schema(schema_)) return;
  strings_ = StringPool(state);
  used_string_count_ = strings_.size();
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const ColumnRef column = codec_.get_column_ref(number);
    if (column.table != string_table_) load_cells(state, column);
    columns_[number].has_cells = true;
  }
  rehash_columns(0);
}

void LoggedState::copy_column(const StateView& source, ColumnRef column) {
  load_cells(source, column);
  rehash_columns(0);
  string_bytes_.reset();
  if (!is_pooled(schema_[column].type)) return;
  const StringPool source_strings(source);
  for (const std::uint64_t cell : read_cells(*this, column, {0, rows(column.table)}))
    strings_.add(cell, source_strings.find(cell).value_or(""));
}

void LoggedState::load_cells(const StateView& source, ColumnRef column) {
  const std::size_t row_count = source.rows(column.table);
  Column& target = get_column(column);
  target = {Bytes(row_count * get_cell_width(schema_[column].type)), {}, {}, true};
  copy_cells(source, column, {0, row_count}, target.cells.data());
  digest_.tables[column.table].columns[column.column] = {};
  mark_dirty(column, {0, row_count});
}

bool LoggedState::has_keys(std::size_t table) const {
  for (std::size_t key = 0; key < count_identifying_columns(schema_.tables[table]); ++key) {
    if (!has_cells({table, key})) return false;
  }
  return true;
}

bool LoggedState::has_verified_cells(std::span<const ColumnRef> columns) const {
  return std::ranges::all_of(columns_, columns.empty() ? &Column::has_cells : &Column::has_hash) &&
         std::ranges::all_of(columns, [&](ColumnRef column) { return has_cells(column); });
}

std::vector<ColumnRef> LoggedState::list_missing_columns() const {
  std::vector<ColumnRef> missing;
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    if (!columns_[number].has_cells) missing.push_back(codec_.get_column_ref(number));
  }
  return missing;
}

void LoggedState::mark_dirty(ColumnRef column, RowRange range) {
  std::vector<std::size_t>& leaves = get_column(column).dirty_leaves;
  if (range.size() == 0) return;
  if (leaves.empty()) dirty_columns_.push_back(column);
  for (std::size_t leaf = range.first / leaf_rows; leaf * leaf_rows < range.end; ++leaf) {
    if (leaves.empty() || leaves.back() != leaf) leaves.push_back(leaf);
  }
}

void LoggedState::apply_step(const RecordedStep& step, const CaptureCallback& on_capture) {
  step_ = step.step;
  begin_changes(step);
  bool has_new_rows = false;
  for (ChangeLog::Capture& capture : changes_.captures) {
    for (const ChangeLog::Splice& splice : capture.splices) {
      apply_splice(splice);
      has_new_rows = has_new_rows || count_new_rows(splice) > 0;
    }
    for (ChangeLog::Batch& batch : capture.batches) apply_batch(batch);
    rehash_columns(capture.position);
    string_bytes_.reset();
    if (on_capture) on_capture(capture);
  }
  std::uint64_t state_bytes = 0;
  for (std::size_t number = 0; has_new_rows && number < columns_.size(); ++number) {
    if (schema_.tables[codec_.get_column_ref(number).table].kind == TableKind::described)
      state_bytes += columns_[number].cells.size();
  }
  if (state_bytes > max_grown_state_bytes) {
    throw_change_log_error(step_, std::format("grows the state to {} bytes, over the limit of {}",
                                              state_bytes, max_grown_state_bytes));
  }
  end_changes(step);
}

/// Decodes the log, and discards the cells of the columns whose changes it lacks.
void LoggedState::begin_changes(const RecordedStep& step) {
  for (const ColumnRef column : changes_.missing_columns) get_column(column).is_skipped = false;
  hash_changes_.clear();
  const StepDigest& stored = step.digest;
  if (stored.change_log.empty()) {
    changes_ = {};
    for (const StepDigest::Column& entry : stored.columns) {
      if (entry.column.table != clock_table_ || entry.column.column != 0)
        changes_.missing_columns.push_back(entry.column);
    }
  } else {
    changes_ = codec_.decode_changes(stored.change_log);
  }
  for (const ColumnRef column : changes_.missing_columns) {
    // A missing column without diagnostics has the same cells after the step.
    if (stored.find(column) != nullptr) get_column(column) = {};
    get_column(column).is_skipped = true;
  }
  // Erasing unused strings reads every pooled cell, so it waits until the pool has doubled.
  if (strings_.size() > 2 * used_string_count_ + leaf_rows) {
    strings_ = StringPool(*this);
    used_string_count_ = strings_.size();
  }
  for (const std::string& contents : changes_.strings) strings_.add(contents);
}

/// Returns whether the step's changes can be applied to `column_ref`.
bool LoggedState::begin_column_change(ColumnRef column_ref) {
  Column& column = get_column(column_ref);
  if (column.is_skipped) return false;
  // A column that is stored as deltas has no diagnostics.
  if (!column.has_cells && !std::ranges::binary_search(changes_.absolute_columns, column_ref))
    column.has_hash = false;
  return column.has_cells;
}

void LoggedState::apply_splice(const ChangeLog::Splice& splice) {
  const std::size_t old_row_count =
      std::exchange(digest_.tables[splice.table].rows, splice.row_count);
  std::size_t retained_row_count = 0;
  bool is_valid = schema_.tables[splice.table].kind == TableKind::described;
  for (const RowRun& run : splice.runs) {
    retained_row_count += run.count;
    is_valid = is_valid && std::size_t{run.source_row} + run.count <= old_row_count;
  }
  if (!is_valid || retained_row_count > old_row_count)
    throw_change_log_error(step_, "moves rows that do not exist");
  // Rows that stay at the start of the table cost nothing.
  const bool has_prefix =
      !splice.runs.empty() && splice.runs[0].row == 0 && splice.runs[0].source_row == 0;
  const std::size_t first_row = has_prefix ? splice.runs[0].count : 0;
  Bytes suffix;
  for (std::size_t index = 0; index < schema_.tables[splice.table].columns.size(); ++index) {
    const ColumnRef column_ref{splice.table, index};
    Column& column = get_column(column_ref);
    if (!begin_column_change(column_ref)) continue;
    const std::size_t width = get_cell_width(schema_[column_ref].type);
    suffix.assign((splice.row_count - first_row) * width, std::byte{0});
    for (const RowRun& run : std::span(splice.runs).subspan(has_prefix ? 1 : 0)) {
      std::copy_n(column.cells.data() + run.source_row * width, run.count * width,
                  suffix.data() + (run.row - first_row) * width);
    }
    column.cells.resize(first_row * width);
    column.cells.insert(column.cells.end(), suffix.begin(), suffix.end());
    // Otherwise tables that grow and shrink in turn would evade `max_grown_state_bytes`.
    if (column.cells.size() < column.cells.capacity() / 4) column.cells.shrink_to_fit();
    mark_dirty(column_ref, {first_row, std::max(old_row_count, splice.row_count)});
  }
}

void LoggedState::apply_batch(ChangeLog::Batch& batch) {
  if (schema_.tables[batch.column.table].kind != TableKind::described ||
      batch.cells.back().row >= digest_.tables[batch.column.table].rows)
    throw_change_log_error(step_, "changes a cell that does not exist");
  Column& column = get_column(batch.column);
  if (!begin_column_change(batch.column)) return;
  const Type type = schema_[batch.column].type;
  const std::size_t width = get_cell_width(type);
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * width);
  for (CellChange& cell : batch.cells) {
    const std::uint64_t before = load_cell(column.cells.data(), width, cell.row);
    if (!is_pooled(type)) cell.after = (before + cell.after - cell.before) & mask;
    cell.before = before;
    store_cell(column.cells.data(), width, cell.row, cell.after);
    mark_dirty(batch.column, {cell.row, cell.row + std::size_t{1}});
  }
}

void LoggedState::rehash_columns(std::size_t position) {
  std::ranges::sort(dirty_columns_);
  for (const ColumnRef column_ref : dirty_columns_) {
    Column& column = get_column(column_ref);
    ColumnDigest& digest = digest_.tables[column_ref.table].columns[column_ref.column];
    const std::size_t width = get_cell_width(schema_[column_ref].type);
    const std::size_t row_count = column.cells.size() / width;
    const std::uint64_t old_hash = digest.hash;
    std::ranges::sort(column.dirty_leaves);
    const auto duplicates = std::ranges::unique(column.dirty_leaves);
    column.dirty_leaves.erase(duplicates.begin(), duplicates.end());
    column.leaves.resize(std::max(column.leaves.size(), column.dirty_leaves.back() + 1));
    for (const std::size_t leaf : column.dirty_leaves) {
      const RowRange range = get_rows_of_leaf(row_count, leaf);
      const CellsDigest hash = hash_leaves(column.cells.data() + range.first * width, width, range);
      digest.replace_leaf(leaf * leaf_rows / chunk_rows, std::exchange(column.leaves[leaf], hash),
                          hash);
    }
    digest.chunks.resize(count_chunks(row_count));
    column.dirty_leaves.clear();
    if (digest.hash != old_hash)
      hash_changes_.push_back({position, column_ref, digest.hash - old_hash});
  }
  dirty_columns_.clear();
}

/// Applies the diagnostics of the columns without cells, and checks the fingerprint.
void LoggedState::end_changes(const RecordedStep& step) {
  const StepDigest& stored = step.digest;
  if (const ColumnRef step_column{clock_table_, 0}; has_cells(step_column)) {
    store_cell(get_column(step_column).cells.data(), get_cell_width(schema_[step_column].type), 0,
               step_);
    mark_dirty(step_column, {0, 1});
    // The clock advances in the last invocation.
    rehash_columns(static_cast<std::size_t>(std::ranges::count_if(
        stored.writers, [](const auto& writer) { return !is_external_write(writer.kind); })));
  }
  for (const StepDigest::Table& table : stored.tables)
    digest_.tables[table.table].rows = table.row_count;
  for (const StepDigest::Column& entry : stored.columns) {
    if (has_cells(entry.column)) continue;
    apply_column_entry(stored, entry, digest_);
    get_column(entry.column).has_hash = true;
  }
  digest_.fingerprint = step.fingerprint;
  if (!is_attached_schema(schema_)) return;
  require_row_counts();
  if (!std::ranges::all_of(columns_, &Column::has_hash)) return;
  for (std::size_t table = 0; table < digest_.tables.size(); ++table)
    digest_.tables[table].hash = hash_table(schema_.tables[table], digest_.tables[table]);
  if (hash_world(digest_.tables) != step.fingerprint)
    throw_change_log_error(step_, "does not give that step's fingerprint");
}

void LoggedState::require_row_counts() const {
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const std::uint64_t row_count = digest_.tables[codec_.get_column_ref(number).table].rows;
    if (columns_[number].has_cells &&
        columns_[number].cells.size() != row_count * codec_.get_cell_bytes(number))
      throw_change_log_error(step_, "does not give that step's row counts");
  }
}

Digest LoggedState::compute_digest_with_buckets() const {
  Digest digest = digest_;
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const ColumnRef column = codec_.get_column_ref(number);
    // A running game has no buckets for its clock either.
    if (schema_.tables[column.table].kind == TableKind::clock) continue;
    const Bytes& cells = columns_[number].cells;
    const std::size_t width = codec_.get_cell_bytes(number);
    const std::size_t row_count = cells.size() / width;
    ColumnSketch sketch;
    sketch.reserve(row_count);
    for (std::size_t row = 0; row < row_count; row += leaf_rows) {
      sketch.hash_leaf(row / leaf_rows, cells.data() + row * width, width,
                       std::min(leaf_rows, row_count - row));
    }
    std::vector<CellsDigest>& buckets = digest.tables[column.table].columns[column.column].buckets;
    buckets.assign(max_buckets, {});
    sketch.apply_changes(buckets);
  }
  for (std::size_t table = 0; table < digest.tables.size(); ++table)
    digest.tables[table].hash = hash_table(schema_.tables[table], digest.tables[table]);
  return digest;
}

StepDigest LoggedState::apply_and_expand_step(const RecordedStep& step,
                                              const CaptureCallback& on_capture) {
  const StepDigest& stored = step.digest;
  if (stored.change_log.empty()) {
    apply_step(step, on_capture);
    return stored;
  }
  Digest before = compute_digest_with_buckets();
  apply_step(step, on_capture);
  StepDigest computed;
  compute_step_digest(before, compute_digest_with_buckets(), computed);
  StepDigest expanded = stored;
  for (const StepDigest::Column& entry : computed.columns) {
    if (has_cells(entry.column) && stored.find(entry.column) == nullptr)
      copy_column_entry(computed, entry, expanded);
  }
  std::ranges::sort(expanded.columns, {}, &StepDigest::Column::column);
  if (stored.changes.coverage == ChangeCoverage::none) return expanded;
  std::set<ColumnRef> stored_columns;
  for (const ColumnChange& change : stored.changes.entries) stored_columns.insert(change.column);
  for (ColumnChange change : hash_changes_) {
    change.delta = get_low_bits(change.delta, 8 * writer_hash_bytes);
    if (!stored_columns.contains(change.column)) expanded.changes.entries.push_back(change);
  }
  std::ranges::stable_sort(expanded.changes.entries, {}, &ColumnChange::position);
  return expanded;
}

const Bytes& LoggedState::get_string_bytes() const {
  const std::scoped_lock lock(string_bytes_mutex_);
  if (!string_bytes_) string_bytes_ = strings_.encode(*this);
  return *string_bytes_;
}

std::size_t LoggedState::rows(std::size_t table) const {
  if (table == string_table_) return get_string_bytes().size();
  for (std::size_t column = 0; column < schema_.tables[table].columns.size(); ++column) {
    if (has_cells({table, column})) return digest_.tables[table].rows;
  }
  return 0;
}

const std::byte* LoggedState::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  if (column.table == string_table_) return get_string_bytes().data() + range.first;
  const Bytes& cells = get_column(column).cells;
  const std::size_t width = get_cell_width(schema_[column].type);
  if (range.end <= cells.size() / width) return cells.data() + range.first * width;
  std::fill_n(scratch, range.size() * width, std::byte{0});
  return scratch;
}

}  // namespace mka
