#include <algorithm>
#include <mka/internal/checkpoint_builder.hpp>
#include <mka/state/kept_state.hpp>

namespace mka {
namespace {

using detail::CheckpointPage;
using detail::CheckpointTable;

void read_pages(const CheckpointTable& table, const TableInfo& info, std::size_t column,
                RowRange range, std::byte* out) {
  const std::size_t stride = info.columns.size();
  const std::size_t width = get_cell_width(info.columns[column].type);
  auto page =
      std::ranges::upper_bound(table.pages, range.first, {}, &CheckpointPage::first_row) - 1;
  std::size_t word = (range.first - page->first_row) * stride + column;
  for (std::size_t row = 0; row < range.size(); ++row, word += stride) {
    if (word >= page->words->size()) {
      ++page;
      word = column;
    }
    store_cell(out, width, row, (*page->words)[word]);
  }
}

std::uint64_t count_unshared_page_bytes(const CheckpointTable& table,
                                        const CheckpointTable& other) {
  std::uint64_t bytes = table.pages.size() * sizeof(CheckpointPage);
  auto counterpart = other.pages.begin();
  for (const CheckpointPage& page : table.pages) {
    while (counterpart != other.pages.end() && counterpart->first_key < page.first_key)
      ++counterpart;
    if (counterpart == other.pages.end() || counterpart->words != page.words)
      bytes += page.words->size() * sizeof(std::uint64_t);
  }
  return bytes;
}

std::uint64_t count_unshared_leaf_bytes(const CheckpointTable& table, const CheckpointTable& other,
                                        std::size_t column, std::size_t width) {
  const auto& chunks = table.columns[column];
  std::uint64_t bytes = chunks.size() * sizeof chunks[0];
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    const detail::CheckpointChunk* counterpart =
        index < count_chunks(other.rows) ? other.columns[column][index].get() : nullptr;
    if (counterpart == chunks[index].get()) continue;
    bytes += sizeof(detail::CheckpointChunk);
    for (std::size_t leaf_index = 0; leaf_index < detail::leaves_per_chunk; ++leaf_index) {
      if (counterpart != nullptr &&
          (*counterpart)[leaf_index].cells == (*chunks[index])[leaf_index].cells)
        continue;
      bytes +=
          detail::get_leaf_range(table.rows, index * detail::leaves_per_chunk + leaf_index).size() *
          width;
    }
  }
  return bytes;
}

std::uint64_t count_unshared_string_bytes(const detail::CheckpointStrings& strings,
                                          const CheckpointTable& other) {
  const bool is_shared = other.strings && other.strings->pool == strings.pool;
  return strings.pool_byte_count -
         (is_shared ? std::min(strings.pool_byte_count, other.strings->pool_byte_count) : 0);
}

}  // namespace

std::shared_ptr<const KeptState> KeptState::create_copy(const StateView& state,
                                                        const Definition& game, Workers& workers) {
  return detail::CheckpointBuilder::copy_state(state, game, workers);
}

std::size_t KeptState::rows(std::size_t table) const {
  const auto& strings = tables_[table]->strings;
  return strings ? strings->get_cells(*this).size() : tables_[table]->rows;
}

const std::byte* KeptState::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  if (range.size() == 0) return scratch;
  const CheckpointTable& table = *tables_[column.table];
  if (table.strings) return table.strings->get_cells(*this).data() + range.first;
  const TableInfo& info = schema().tables[column.table];
  if (info.is_keyed()) {
    read_pages(table, info, column.column, range, scratch);
    return scratch;
  }
  const std::size_t width = get_cell_width(info.columns[column.column].type);
  for (std::size_t row = range.first; row < range.end;) {
    const std::size_t count = std::min(range.end - row, leaf_rows - row % leaf_rows);
    const std::byte* cells =
        table.get_leaf(column.column, row / leaf_rows).cells.get() + row % leaf_rows * width;
    if (count == range.size()) return cells;
    std::copy_n(cells, count * width, scratch + (row - range.first) * width);
    row += count;
  }
  return scratch;
}

std::uint64_t KeptState::estimate_memory_bytes(const KeptState* other) const {
  const CheckpointTable none;
  std::uint64_t total = sizeof *this;
  for (std::size_t index = 0; index < tables_.size(); ++index) {
    total += sizeof(TableDigest) + sizeof tables_[index];
    for (const ColumnDigest& column : digest_.tables[index].columns) {
      total += sizeof column + column.chunks.size() * sizeof(std::uint64_t) +
               column.buckets.size() * sizeof(CellsDigest);
    }
    const CheckpointTable& table = *tables_[index];
    const CheckpointTable& counterpart =
        other != nullptr && other->game_ == game_ ? *other->tables_[index] : none;
    if (&table == &counterpart) continue;
    total += count_unshared_page_bytes(table, counterpart);
    if (table.strings) total += count_unshared_string_bytes(*table.strings, counterpart);
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      total += count_unshared_leaf_bytes(table, counterpart, column,
                                         get_cell_width(schema()[{index, column}].type));
    }
  }
  return total;
}

}  // namespace mka
