// Reads the cells that need a call: those of getters, strings and pointers.

#include <algorithm>
#include <array>
#include <format>

#include "mirror.hpp"

namespace mka::attached {
namespace {

// The cell of a dangling pointer within a step.
constexpr std::uint64_t dangling_link = ~std::uint64_t{0};

/// Calls `visit(first_row, addresses)` for each block of `items`.
template <class Visit>
void for_each_item_block(const ItemList& items, const Visit& visit) {
  std::array<void*, rows_per_block> scratch;
  for (std::size_t first = 0; first < items.size(); first += rows_per_block) {
    const std::size_t count = std::min(rows_per_block, items.size() - first);
    visit(first, items.get_addresses(first, std::span(scratch).first(count)));
  }
}

}  // namespace

/// Stores the cell of each of `items` in `raw_values`. `get_row(index)` is the row of an item.
template <class GetRow>
void Mirror::call_getter(ColumnRef column_ref, std::span<void* const> items, const GetRow& get_row,
                         std::uint64_t* raw_values) {
  const DescribedTable& described = definition_.tables[column_ref.table];
  const layout::Column& source = *described.find_source_column(column_ref.column);
  const MirrorTable::Column& column = tables_[column_ref.table].columns[column_ref.column];
  const auto target = described.targets[column_ref.column];
  const bool has_contents = is_pooled(source.type);
  const bool is_key = column_ref.column < described.first_field;
  const std::uint64_t mask = get_cell_mask(source.type);
  const auto read_member = column.offset ? source.member.read : nullptr;
  if (source.get_cells && !is_key) {
    try {
      return source.get_cells(items, raw_values);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the loop finds the row.
    }
  }
  std::size_t index = 0;
  try {
    for (; index < items.size(); ++index) {
      const layout::Datum value =
          read_member != nullptr
              ? read_member(static_cast<std::byte*>(items[index]) + *column.offset, scratch_)
              : source.get(items[index], scratch_);
      const std::uint64_t raw = target         ? pointer_to_link(*target, value.pointer)
                                : has_contents ? StringPool::compute_cell(value.contents)
                                               : value.raw & mask;
      raw_values[index] = raw;
      // Keys are read before the rows are spliced.
      if (has_contents &&
          (get_row(index) >= rows(column_ref.table) || raw != column.cells.get(get_row(index))))
        strings_->add(raw, value.contents);
    }
  } catch (const std::exception& error) {
    const std::size_t row = get_row(index);
    rethrow_with_location(
        std::format("{} of {}", schema().format_column_name(column_ref),
                    is_key ? std::format("row {}", row) : format_row(column_ref.table, row)),
        error);
  }
}

/// Fills `keys_` from the items of `table`.
void Mirror::read_keys(std::size_t table) {
  const MirrorTable& mirrored = tables_[table];
  const ColumnRef column_ref{table, definition_.tables[table].key_column};
  const MirrorTable::Column& key = mirrored.columns[column_ref.column];
  keys_.resize(mirrored.items.size());
  for_each_item_block(mirrored.items, [&](std::size_t first, std::span<void* const> items) {
    std::uint64_t* const out = &keys_[first];
    if (key.source != CellSource::raw_member)
      return call_getter(column_ref, items, [=](std::size_t index) { return first + index; }, out);
    dispatch_on_width(
        get_cell_width(schema()[column_ref].type), [&, offset = *key.offset](auto type) {
          for (std::size_t index = 0; index < items.size(); ++index)
            out[index] =
                load_cell(static_cast<const std::byte*>(items[index]) + offset, sizeof type, 0);
        });
  });
}

void Mirror::capture_getters(std::size_t table) {
  MirrorTable& mirrored = tables_[table];
  const DescribedTable& described = definition_.tables[table];
  std::array<std::uint64_t, rows_per_block> raw_values;
  for (std::size_t index = described.first_field; index < mirrored.columns.size(); ++index) {
    MirrorTable::Column& column = mirrored.columns[index];
    if (column.source == CellSource::raw_member) continue;
    const auto target = described.targets[index];
    if (column.source == CellSource::getter || reads_all_cells_ ||
        (target && (tables_[*target].has_moved_items || tables_[*target].splice))) {
      column.stale_rows.clear();
      for_each_item_block(mirrored.items, [&](std::size_t first, std::span<void* const> items) {
        const auto get_row = [=](std::size_t offset) { return first + offset; };
        call_getter({table, index}, items, get_row, raw_values.data());
        column.cells.update_cells(first, std::span(raw_values).first(items.size()));
      });
    }
    std::array<void*, rows_per_block> items;
    for (std::span<const std::uint32_t> rows = column.stale_rows; !rows.empty();) {
      std::size_t count = 0;
      for (; count < rows.size() && rows[count] / rows_per_block == rows[0] / rows_per_block;
           ++count)
        items[count] = mirrored.items.at(rows[count]);
      const auto get_row = [=](std::size_t offset) -> std::size_t { return rows[offset]; };
      call_getter({table, index}, std::span(items).first(count), get_row, raw_values.data());
      column.cells.update_cells(rows.first(count), std::span(raw_values).first(count));
      rows = rows.subspan(count);
    }
    column.stale_rows.clear();
  }
}

std::uint64_t Mirror::read_current_cell(ColumnRef column, std::size_t row) {
  std::uint64_t raw = 0;
  call_getter(
      column, std::array{tables_[column.table].items.at(row)}, [=](std::size_t) { return row; },
      &raw);
  return raw;
}

std::uint64_t Mirror::pointer_to_link(std::size_t target, const void* pointer) {
  if (pointer == nullptr) return 0;
  const TableInfo& info = definition_.schema.tables[target];
  MirrorTable& mirrored = tables_[target];
  if (const auto row = mirrored.address_index.find_row(mirrored.items, pointer)) {
    const std::uint64_t link =
        info.keys == 0
            ? make_link(*row)
            : make_link_from_cell(info.columns[0].type, get_column({target, 0}).get(*row));
    if (link == 0)
      layout::throw_usage_error("the pointer's target has the id 2^63, which is reserved for null",
                                "Use other ids");
    return link;
  }
  has_dangling_pointer_ = true;
  if (capture_point_ == CapturePoint::within_step) return dangling_link;
  layout::throw_usage_error(
      "the pointer refers to no item of table " + info.name,
      "Update the pointer when its target is erased or moved, or describe its target");
}

}  // namespace mka::attached
