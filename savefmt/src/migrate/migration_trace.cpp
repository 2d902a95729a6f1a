#include "migrate/migration_trace.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/row_names.hpp>
#include <span>

namespace mka::migrate {
namespace {

std::uint64_t encode_small_number(Type type, std::uint8_t number) {
  if (type == Type::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  if (type == Type::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(number));
  return type == Type::fixed ? std::uint64_t{number} << 16 : number;
}

}  // namespace

std::uint64_t combine_hashes(std::uint64_t first, std::uint64_t second) {
  const std::array words{first, second};
  return hash_bytes(std::as_bytes(std::span(words)));
}

ColumnGroup get_column_group(const CellKey& cell, const NamedRow& row) {
  const bool is_element = get_element_subscript(cell.column) == row.name;
  return {is_element ? cell.get_column_path() : cell.table + "." + cell.column, row.table};
}

void MigrationTrace::Write::add_write(const CellWrite& write) {
  last_raw = write.value.raw;
  value = {write.value.type, write.is_list_item ? combine_hashes(value.raw, last_raw) : last_raw};
  is_changed = is_changed || write.is_changed;
  if (write.is_list_item) return;
  is_overwrite = write_count > 0 && !is_read_back;
  is_read_back = false;
  ++write_count;
}

void MigrationTrace::record_column_write(const CellAddress& cell, const CellWrite& write) {
  if (cell.is_dynamic) return;
  for (const NamedRow& row : cell.named_rows) {
    ColumnWrites& writes = column_writes[get_column_group(cell.key, row)];
    writes.row_names.insert(row.name);
    writes.has_change = writes.has_change || write.is_changed;
    writes.has_nonzero_value = writes.has_nonzero_value || write.value.raw != 0;
  }
}

const MigrationTrace::ColumnWrites* MigrationTrace::find_loop_writes(const CellAddress& cell,
                                                                     const NamedRow& row) const {
  const auto found = column_writes.find(get_column_group(cell.key, row));
  if (found == column_writes.end()) return nullptr;
  const std::set<std::string>& written = found->second.row_names;
  const auto all_rows = enumerated.find(row.table);
  const bool is_loop =
      std::ranges::any_of(
          written,
          [&](const std::string& name) { return !requested.contains({row.table, name}); }) ||
      (all_rows != enumerated.end() && std::ranges::includes(written, all_rows->second));
  return is_loop ? &found->second : nullptr;
}

void MigrationTrace::add_effect(const CellKey& cell, std::uint64_t value) {
  const std::hash<std::string> hash_string;
  const std::array<std::uint64_t, 6> words{
      effects,        hash_string(cell.table), hash_string(cell.column),
      cell.row.first, cell.row.second,         value};
  effects = hash_bytes(std::as_bytes(std::span(words)));
}

std::uint64_t Probe::get_other_value(const CellKey& cell, const ColumnInfo& column,
                                     std::uint64_t raw) const {
  if (!get_traits(column.type).is_scalar) return raw;
  if (has_huge_integers && column.names.empty() &&
      (is_integer(column.type) || column.type == Type::fixed)) {
    const std::uint64_t limit = std::uint64_t{1} << (column.type == Type::fixed ? 30 : 20);
    return std::min(get_cell_mask(column.type) / 2, limit);
  }
  const auto entry = values.find(cell.get_column_path());
  if (entry != values.end() && entry->second.type == column.type && entry->second.raw != raw) {
    return entry->second.raw;
  }
  for (const EnumValue& value : column.names) {
    if (column.to_raw(value.number) != raw) return column.to_raw(value.number);
  }
  if (!column.names.empty()) return raw;
  const std::uint64_t one = encode_small_number(column.type, 1);
  return raw == one ? encode_small_number(column.type, 2) : one;
}

}  // namespace mka::migrate
