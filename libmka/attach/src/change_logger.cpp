#include "change_logger.hpp"

#include <algorithm>
#include <utility>

namespace mka::attached {

std::shared_ptr<ChangeLog> ChangeLogger::create_log() {
  const Schema& schema = mirror_.schema();
  columns_ = list_column_refs(schema);
  std::erase_if(columns_, [&](ColumnRef column) {
    return schema.tables[column.table].kind != TableKind::described;
  });
  Reader& reader = readers_.emplace_back(std::make_shared<ChangeLog>());
  for (const TableInfo& table : schema.tables)
    reader.log->cell_limits.emplace_back(table.columns.size(), SIZE_MAX);
  clear_reader(reader);
  return reader.log;
}

void ChangeLogger::clear_reader(Reader& reader) {
  ChangeLog& log = *reader.log;
  for (ChangeLog::Capture& capture : log.captures) {
    for (ChangeLog::Batch& batch : capture.batches) spare_cells_.push_back(std::move(batch.cells));
  }
  log.captures.clear();
  log.overflowed_columns.clear();
  log.strings.clear();
  log.initial_fingerprint = mirror_.get_digest().fingerprint;
  reader.has_ended_step = false;
  reader.cell_counts.assign(columns_.size(), 0);
}

void ChangeLogger::clear_log(ChangeLog& log) {
  for (Reader& reader : readers_) {
    if (reader.log.get() == &log) clear_reader(reader);
  }
}

void ChangeLogger::clear_all_logs() {
  for (Reader& reader : readers_) clear_reader(reader);
}

void ChangeLogger::begin_capture(bool is_in_step) {
  if (readers_.empty()) return;
  std::erase_if(readers_, [](const Reader& reader) { return reader.log.use_count() == 1; });
  for (Reader& reader : readers_) {
    if (is_in_step && reader.has_ended_step) clear_reader(reader);
  }
  for (const ColumnRef column : columns_) {
    PendingChanges& changes = mirror_.get_column(column).changes;
    changes.cells.clear();
    changes.has_overflowed = false;
    changes.limit = 0;
    for (const Reader& reader : readers_)
      changes.limit = std::max(changes.limit, reader.log->cell_limits[column.table][column.column]);
  }
}

void ChangeLogger::end_capture(std::size_t position, bool is_in_step) {
  for (Reader& reader : readers_) {
    ChangeLog::Capture capture{is_in_step || reader.has_ended_step ? position : 0};
    for (std::size_t table = 0; table < mirror_.schema().tables.size(); ++table) {
      if (const auto& runs = mirror_.get_table(table).splice)
        capture.splices.push_back({table, mirror_.rows(table), *runs});
    }
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const PendingChanges& changes = mirror_.get_column(columns_[index]).changes;
      const bool is_spliced = mirror_.get_table(columns_[index].table).splice.has_value();
      if (changes.has_overflowed || !changes.cells.empty() || is_spliced)
        append_batch(reader, index, capture);
    }
    if (!capture.splices.empty() || !capture.batches.empty())
      reader.log->captures.push_back(std::move(capture));
  }
}

void ChangeLogger::append_batch(Reader& reader, std::size_t index, ChangeLog::Capture& capture) {
  ChangeLog& log = *reader.log;
  const ColumnRef column = columns_[index];
  PendingChanges& changes = mirror_.get_column(column).changes;
  const auto overflowed = std::ranges::lower_bound(log.overflowed_columns, column);
  if (overflowed != log.overflowed_columns.end() && *overflowed == column) return;
  reader.cell_counts[index] += changes.cells.size();
  const std::size_t limit = log.cell_limits[column.table][column.column];
  if (changes.has_overflowed || limit == 0 || reader.cell_counts[index] > limit) {
    log.overflowed_columns.insert(overflowed, column);
    for (ChangeLog::Capture& earlier : log.captures)
      std::erase_if(earlier.batches, [&](const auto& batch) { return batch.column == column; });
    return;
  }
  if (changes.cells.empty()) return;
  if (is_pooled(mirror_.schema()[column].type)) {
    for (const CellChange& change : changes.cells) {
      if (change.after != 0) log.strings.emplace_back(mirror_.get_strings()->find(change.after));
    }
  }
  std::vector<CellChange> cells;
  if (!spare_cells_.empty()) {
    cells = std::move(spare_cells_.back());
    spare_cells_.pop_back();
  }
  if (&reader == &readers_.back()) {
    cells.swap(changes.cells);
  } else {
    cells = changes.cells;
  }
  capture.batches.push_back({column, std::move(cells)});
}

void ChangeLogger::end_step() {
  for (Reader& reader : readers_) reader.has_ended_step = true;
}

}  // namespace mka::attached
