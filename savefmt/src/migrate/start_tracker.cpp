#include "migrate/start_tracker.hpp"

#include <algorithm>
#include <utility>

namespace mka::migrate {

bool StartTracker::reveal_row(const NamedRow& row) {
  const auto found = is_hidden_by_row_.find(row);
  return found != is_hidden_by_row_.end() && std::exchange(found->second, false);
}

void StartTracker::set_representable(const CellKey& cell, bool is_representable) {
  unrepresentable_cells_.erase(cell);
  if (!is_representable) unrepresentable_cells_.insert(cell);
}

bool StartTracker::is_hidden(const NamedRow& row) const {
  const auto found = is_hidden_by_row_.find(row);
  return found != is_hidden_by_row_.end() && found->second;
}

bool StartTracker::is_hidden(const CellAddress& cell) const {
  return std::ranges::any_of(cell.named_rows,
                             [&](const NamedRow& row) { return is_hidden(row); }) &&
         std::ranges::none_of(cell.named_rows,
                              [&](const NamedRow& row) { return trace_.introduced.contains(row); });
}

const NamedRow* StartTracker::find_new_row(const CellAddress& cell) const {
  if (cell.is_dynamic) return nullptr;
  const auto found =
      std::ranges::find_if(cell.named_rows, [&](const NamedRow& row) { return is_new_row(row); });
  return found == cell.named_rows.end() ? nullptr : &*found;
}

bool StartTracker::is_start_cell(const CellAddress& cell) const {
  return find_new_row(cell) != nullptr && requires_start_value(cell);
}

bool StartTracker::requires_start_value(const CellAddress& cell) const {
  if (cell.is_dynamic || cell.named_rows.empty()) return false;
  if (find_new_row(cell) == nullptr && !is_new_column(cell.key.get_column_path())) return false;
  return !assigned_cells_.contains(cell.key) && !trace_.start_writes.contains(cell.key);
}

bool StartTracker::has_same_start_cells(const StartTracker& other) const {
  return is_hidden_by_row_ == other.is_hidden_by_row_ && new_columns_ == other.new_columns_ &&
         assigned_cells_ == other.assigned_cells_;
}

void StartTracker::begin_migration(Probe probe) { probe_ = std::move(probe); }

MigrationTrace StartTracker::end_migration() {
  for (const std::string& column_path : std::exchange(filled_columns_, {})) {
    new_columns_.erase(column_path);
  }
  return std::exchange(trace_, {});
}

void StartTracker::set_declaring(bool is_declaring) {
  is_declaring_ = is_declaring;
  declared_cells_.clear();
}

bool StartTracker::is_skipped_declaration(const CellAddress& cell) const {
  return is_declaring_ && !requires_start_value(cell) && !declared_cells_.contains(cell.key);
}

void StartTracker::record_request(const NamedRow& row) {
  if (!is_declaring_) trace_.requested.insert(row);
  if (reveal_row(row)) trace_.introduced.insert(row);
}

bool StartTracker::is_requested(const CellAddress& cell) const {
  return std::ranges::any_of(cell.named_rows,
                             [&](const NamedRow& row) { return trace_.requested.contains(row); });
}

StartValue StartTracker::classify_start_value(const CellAddress& cell, bool is_zero) const {
  const Schema& schema = definition_.schema;
  for (const NamedRow& row : cell.named_rows) {
    const auto table = schema.find(row.table);
    if (table && schema.tables[*table].find_row_by_name(row.name)) continue;
    return is_new_row(row) ? StartValue::unknown : StartValue::dropped;
  }
  const auto table = schema.find(cell.key.table);
  if (!table || (!cell.key.column.empty() && !schema.tables[*table].find(cell.key.column))) {
    return StartValue::dropped;
  }
  if (unrepresentable_cells_.contains(cell.key)) return StartValue::unknown;
  return is_zero ? StartValue::zero : StartValue::nonzero;
}

bool StartTracker::is_uniform(const CellAddress& cell) const {
  return probe_.kind == Probe::Kind::uniform_cells && !cell.is_dynamic && !cell.named_rows.empty();
}

void StartTracker::record_saved_read(const CellAddress& cell, TypedValue value) {
  if (cell.is_dynamic || cell.named_rows.empty()) return;
  TypedValue& largest =
      trace_.largest_saved_values.try_emplace(cell.key.get_column_path(), value).first->second;
  const bool is_larger =
      is_signed(value.type) || is_float(value.type)
          ? sign_extend(value.type, value.raw) > sign_extend(value.type, largest.raw)
          : value.raw > largest.raw;
  if (value.type == largest.type && is_larger) largest = value;
}

std::optional<std::uint64_t> StartTracker::record_read(const CellAddress& cell,
                                                       const ColumnInfo& column,
                                                       std::optional<std::uint64_t> raw) {
  const TypedValue value{column.type, raw.value_or(0)};
  for (auto* writes : {&trace_.start_writes, &trace_.saved_writes}) {
    const auto write = writes->find(cell.key);
    if (write == writes->end()) continue;
    write->second.is_read_back = true;
    return raw;
  }
  const bool is_scalar = get_traits(column.type).is_scalar;
  if (is_uniform(cell)) return is_scalar ? probe_.get_other_value(cell.key, column, 0) : raw;
  bool is_replaced = false;
  if (is_start_cell(cell)) {
    MigrationTrace::Read& read =
        trace_.start_reads.try_emplace(cell.key, MigrationTrace::Read{cell}).first->second;
    if (read.status == StartValue::zero) {  // Any item makes a list nonzero.
      read.status = classify_start_value(cell, value.raw == 0);
      read.value = value;
    }
    is_replaced = probe_.cells.contains(cell.key);
  } else if (requires_start_value(cell)) {
    const bool has_start_value = classify_start_value(cell, true) == StartValue::zero;
    trace_.new_column_reads.insert({cell.key, {has_start_value, is_requested(cell)}});
    is_replaced = probe_.kind == Probe::Kind::new_columns;
  } else if (raw) {
    if (value.raw != 0) record_saved_read(cell, value);
    is_replaced = probe_.kind == Probe::Kind::saved_cells;
  }
  if (!is_replaced || !is_scalar) return raw;
  return probe_.get_other_value(cell.key, column, value.raw);
}

/// A new column reads as zero, so converting it changes nothing. Other writes fill it.
bool StartTracker::record_new_column_write(const CellAddress& cell, bool is_zero) {
  const auto read = trace_.new_column_reads.find(cell.key);
  if (read != trace_.new_column_reads.end()) {
    if (is_zero || probe_.kind == Probe::Kind::new_columns) return false;
    read->second.is_used = true;
  }
  assign_cell(cell.key);
  if (!is_requested(cell)) filled_columns_.insert(cell.key.get_column_path());
  return true;
}

bool StartTracker::record_write(const CellAddress& cell, const CellWrite& write) {
  if (is_declaring_) {
    if (is_skipped_declaration(cell)) return false;
    declared_cells_.insert(cell.key);
    assign_cell(cell.key);
    trace_.add_effect(cell.key, write.value.raw);
    return true;
  }
  trace_.record_column_write(cell, write);
  const auto add_write = [&](std::map<CellKey, MigrationTrace::Write>& writes) {
    writes.try_emplace(cell.key, MigrationTrace::Write{cell}).first->second.add_write(write);
  };
  if (is_start_cell(cell) || trace_.start_writes.contains(cell.key)) {
    add_write(trace_.start_writes);
    return true;
  }
  if (is_uniform(cell)) add_write(trace_.saved_writes);
  if (requires_start_value(cell) && !record_new_column_write(cell, write.value.raw == 0))
    return false;
  trace_.add_effect(cell.key, write.value.raw);
  return true;
}

bool StartTracker::record_raw_change(const CellAddress& cell, std::uint64_t value) {
  if (is_hidden(cell)) return false;
  trace_.start_writes[cell.key] = {cell, {Type::u64, value}, true, true};
  return true;
}

}  // namespace mka::migrate
