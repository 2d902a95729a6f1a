// The order of a capture, and the mirror's digest and strings.

#include "mirror.hpp"

#include <array>
#include <format>
#include <mka/error.hpp>
#include <mka/state/rows.hpp>

namespace mka::attached {
namespace {

// A longer member would make the row copy large, and is read through its getter.
constexpr std::size_t max_copied_member_size = 256;

CellSource get_cell_source(const DescribedTable& table, std::size_t index) {
  const layout::Column* column = table.find_source_column(index);
  if (column == nullptr) return CellSource::position;
  const layout::Member& member = column->member;
  const bool is_raw = member.has_fixed_offset && member.is_raw_value;
  if (index < table.first_field)
    return is_raw && !table.source->is_unordered ? CellSource::raw_member : CellSource::key;
  if (is_raw) return CellSource::raw_member;
  return member.has_fixed_offset && member.size > 0 && member.size <= max_copied_member_size
             ? CellSource::member
             : CellSource::getter;
}

}  // namespace

void rethrow_with_location(const std::string& location, const std::exception& thrown) {
  const Error error = to_error(thrown);
  throw Error(error.kind(), location + ": " + error.cause(), error.next());
}

Mirror::Mirror(const AttachedDefinition& definition)
    : definition_(definition),
      tables_(definition.tables.size()),
      clock_table_(definition.schema.table_named(clock_table)),
      string_table_(definition.schema.find(string_table)) {
  for (std::size_t table = 0; table < schema().tables.size(); ++table) {
    const TableInfo& info = schema().tables[table];
    TableDigest& digest = digest_.tables.emplace_back();
    digest.columns.resize(info.columns.size());
    digest.rows = table == clock_table_ ? 1 : 0;
    for (std::size_t column = 0; column < info.columns.size() && table != string_table_; ++column) {
      tables_[table].columns.push_back(
          {{*pool_, info.columns[column].type}, get_cell_source(definition.tables[table], column)});
      get_column({table, column}).splice({}, digest.rows, digest.columns[column]);
    }
    digest.hash = hash_table(info, digest);
  }
}

void Mirror::begin_capture(CapturePoint point) {
  capture_point_ = point;
  if (point != CapturePoint::concurrent_with_readers) string_bytes_.reset();
  reads_all_cells_ = !std::exchange(is_complete_, false);
  has_dangling_pointer_ = false;
  sharing_.clear();
  for (MirrorTable& table : tables_) table.splice.reset();
}

void Mirror::capture_target_rows(void* game) {
  begin_capture(CapturePoint::between_steps);
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (definition_.tables[table].is_target) capture_rows(table, game);
  }
}

void Mirror::capture(void* game, const Clock& clock, CapturePoint point) {
  begin_capture(point);
  get_column({clock_table_, 0}).update_cells(0, std::array{clock.step});
  get_column({clock_table_, 1}).update_cells(0, std::array{clock.seed});
  try {
    capture_tables(game);
  } catch (...) {
    update_hashes();
    throw;
  }
  update_hashes();
  is_complete_ = !has_dangling_pointer_;
  if (string_table_) discard_unused_strings();
}

void Mirror::capture_tables(void* game) {
  // Pointers need the rows of their targets.
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (definition_.tables[table].is_target) capture_rows(table, game);
  }
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    // The sharing lists come after the clock, and all owners before it.
    if (table == clock_table_) find_shared_objects();
    if (table == clock_table_ || table == string_table_) continue;
    if (!definition_.tables[table].is_target) capture_rows(table, game);
    capture_getters(table);
    if (capture_point_ != CapturePoint::within_step && tables_[table].has_unchecked_keys)
      require_unique_keys(table);
  }
}

void Mirror::update_hashes() {
  bool has_changed = false;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    TableDigest& digest = digest_.tables[table];
    bool has_table_changed = false;
    for (std::size_t column = 0; column < tables_[table].columns.size(); ++column) {
      MirrorColumn& cells = get_column({table, column});
      if (cells.hash_leaves(digest.columns[column])) has_table_changed = true;
      if (capture_point_ != CapturePoint::within_step) cells.fold_buckets(digest.columns[column]);
    }
    if (has_table_changed) digest.hash = hash_table(schema().tables[table], digest);
    has_changed = has_changed || has_table_changed;
  }
  if (!has_changed) return;
  digest_.fingerprint = hash_world(digest_.tables);
  string_bytes_.reset();
}

/// It reads every pooled cell, so it waits until the pool has grown in proportion to that cost.
void Mirror::discard_unused_strings() {
  constexpr std::uint64_t min_growth_bytes = 65'536;
  const std::uint64_t bytes = strings_->get_byte_count();
  if (!used_string_bytes_) used_string_bytes_ = bytes;
  std::uint64_t max_bytes = 2 * *used_string_bytes_ + min_growth_bytes;
  if (bytes <= max_bytes) return;
  for (const ColumnRef column : list_column_refs(schema())) {
    if (is_pooled(schema()[column].type)) max_bytes += sizeof(std::uint64_t) * rows(column.table);
  }
  if (bytes <= max_bytes) return;
  strings_ = strings_->copy_used(*this);
  used_string_bytes_ = strings_->get_byte_count();
}

void Mirror::find_shared_objects() {
  const auto conflict = sharing_.group_owners();
  if (!conflict || !definition_.is_restorable || capture_point_ == CapturePoint::within_step)
    return;
  layout::throw_usage_error(
      std::format("{} and {} own one object as different types, which a load would split",
                  schema().tables[conflict->first_table].name,
                  schema().tables[conflict->second_table].name),
      "Give the std::shared_ptrs one type, or describe one of them with 'pointer'");
}

void Mirror::enable_buckets() {
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (table == clock_table_) continue;
    for (MirrorTable::Column& column : tables_[table].columns) column.cells.enable_sketch();
  }
}

std::span<const std::byte> Mirror::get_cell_memory(ColumnRef column, std::size_t row) const {
  const layout::Column* source = definition_.tables[column.table].find_source_column(column.column);
  if (source == nullptr || source->member.size == 0 || row >= tables_[column.table].items.size())
    return {};
  const void* const address = source->member.get_address(tables_[column.table].items.at(row));
  if (address == nullptr) return {};
  return {static_cast<const std::byte*>(address), source->member.size};
}

std::string Mirror::format_row(std::size_t table, std::size_t row) const {
  return format_row_identity(*this, table, read_row_identity(*this, table, row));
}

const std::vector<std::byte>& Mirror::get_string_bytes() const {
  const std::scoped_lock lock(string_bytes_mutex_);
  if (!string_bytes_) string_bytes_ = strings_->encode(*this);
  return *string_bytes_;
}

std::size_t Mirror::rows(std::size_t table) const {
  return table != string_table_ ? digest_.tables[table].rows : get_string_bytes().size();
}

const std::byte* Mirror::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  if (column.table == string_table_) return get_string_bytes().data() + range.first;
  return get_column(column).read(range, scratch);
}

}  // namespace mka::attached
