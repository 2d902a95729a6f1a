#include "container/layout.hpp"

#include <algorithm>
#include <mka/error.hpp>
#include <numeric>

namespace mka::container {
namespace {

void require_consistent_sizes(bool condition) {
  if (!condition)
    throw Error(ErrorKind::damaged,
                "the row counts or list lengths in its metadata don't match its schema");
}

template <class Number>
std::span<const Number> consume_prefix(std::span<const Number>& list, std::size_t count) {
  require_consistent_sizes(count <= list.size());
  const auto prefix = list.first(count);
  list = list.subspan(count);
  return prefix;
}

}  // namespace

Layout::Layout(const Metadata& metadata) {
  const auto& tables = metadata.schema.tables;
  require_consistent_sizes(metadata.rows.size() == tables.size());
  for (std::size_t table = 0; table < tables.size(); ++table) {
    const std::size_t rows = metadata.rows[table];
    const auto& columns = tables[table].columns;
    require_consistent_sizes(rows <= max_rows);
    tables_.push_back({rows, columns.size(), block_count_});
    block_count_ += std::uint64_t{count_chunks(rows)} * columns.size();
    for (const ColumnInfo& column : columns) {
      cell_bytes_ += std::uint64_t{rows} * get_cell_width(column.type);
    }
  }
}

bool Layout::contains(BlockId id) const {
  return id.column.table < tables_.size() &&
         id.column.column < tables_[id.column.table].column_count &&
         id.block < count_chunks(tables_[id.column.table].row_count);
}

std::size_t Layout::get_block_index(BlockId id) const {
  const Table& table = tables_[id.column.table];
  return static_cast<std::size_t>(table.first_block) +
         id.column.column * count_chunks(table.row_count) + id.block;
}

std::vector<BlockId> Layout::list_blocks() const {
  std::vector<BlockId> ids;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    for (std::size_t column = 0; column < tables_[table].column_count; ++column) {
      for (std::size_t block = 0; block < count_chunks(tables_[table].row_count); ++block) {
        ids.push_back({{table, column}, block});
      }
    }
  }
  return ids;
}

SaveSummary make_summary(const Metadata& index, const Layout& layout) {
  require_consistent_sizes(index.block_sizes.size() == layout.get_block_count() &&
                           index.block_checks.size() == layout.get_block_count());
  std::span hashes(index.block_hashes);
  std::span parities(index.parities);
  std::span keyed_counts(index.keyed_chunk_counts);
  std::span keyed_hashes(index.keyed_chunk_hashes);

  SaveSummary summary;
  for (std::size_t table = 0; table < index.rows.size(); ++table) {
    const TableInfo& info = index.schema.tables[table];
    auto& block_hashes = summary.block_hashes.emplace_back();
    TableDigest& digest = summary.digest.tables.emplace_back();
    digest.rows = index.rows[table];
    const std::size_t keyed_chunks = info.is_keyed() ? consume_prefix(keyed_counts, 1)[0] : 0;
    for (const ColumnInfo& column : info.columns) {
      const auto blocks = consume_prefix(hashes, count_chunks(digest.rows));
      const auto chunks = info.is_keyed() ? consume_prefix(keyed_hashes, keyed_chunks) : blocks;
      const std::uint64_t parity = consume_prefix(parities, 1)[0];
      block_hashes.emplace_back(blocks.begin(), blocks.end());
      ColumnDigest& cells = digest.columns.emplace_back();
      if (column.local) continue;
      cells.add({std::accumulate(chunks.begin(), chunks.end(), std::uint64_t{0}), parity});
      cells.chunks.assign(chunks.begin(), chunks.end());
    }
    digest.rows = count_fingerprinted_rows(info, digest.rows);
    digest.hash = hash_table(info, digest);
  }
  require_consistent_sizes(hashes.empty() && parities.empty() && keyed_counts.empty() &&
                           keyed_hashes.empty());
  summary.digest.fingerprint = hash_world(summary.digest.tables);
  return summary;
}

void add_column_digests(const StateView& state, const Layout& layout,
                        const std::vector<std::uint64_t>& parities, Metadata& index) {
  Workers single_thread(1);
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    const TableInfo& info = state.schema().tables[table];
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      std::uint64_t& parity = index.parities.emplace_back();
      for (std::size_t block = 0; block < count_chunks(state.rows(table)); ++block) {
        parity ^= parities[layout.get_block_index({{table, column}, block})];
      }
    }
    if (!info.is_keyed()) continue;
    const TableDigest digest = compute_table_digest(state, table, single_thread);
    const std::size_t chunks = digest.columns[0].chunks.size();
    index.keyed_chunk_counts.push_back(static_cast<std::uint32_t>(chunks));
    for (const ColumnDigest& column : digest.columns) {
      for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
        index.keyed_chunk_hashes.push_back(column.get_chunk_hash(chunk));
      }
    }
  }
}

}  // namespace mka::container
