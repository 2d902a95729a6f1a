#include "session/transfer.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/numbers.hpp>

namespace mka::diff {
namespace {

// Small pieces cost more hashes and fewer cells, which pays while few chunks differ.
constexpr std::size_t small_piece_rows = leaf_rows / 4;
constexpr std::size_t max_chunks_with_small_pieces = 32;
// Reading, hashing and packing this much takes about a millisecond.
constexpr std::size_t cell_bytes_per_fill = std::size_t{1} << 20;

/// The string table is local only to the fingerprint.
bool is_shared(const Schema& schema, ColumnRef column) {
  return !schema[column].local || schema.tables[column.table].kind == TableKind::strings;
}

std::vector<RowRange> list_chunk_ranges(const StateView& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  const std::size_t rows = state.rows(table);
  std::size_t count = count_chunks(rows);
  if (info.is_keyed() && rows > 0) {
    count = get_key_chunk(info.columns[0].type, read_cell(state, {table, 0}, rows - 1)) + 1;
  }
  std::vector<RowRange> chunks(count);
  for (std::size_t chunk = 0; chunk < count; ++chunk) {
    chunks[chunk] = get_chunk_range(state, table, chunk);
  }
  return chunks;
}

std::uint64_t compute_shared_chunk_hash(const StateView& state, const Digest& digest,
                                        ColumnRef column, std::size_t chunk) {
  if (!state.schema()[column].local) return digest[column].get_chunk_hash(chunk);
  const RowRange rows = get_chunk_range(state.rows(column.table), chunk);
  if (rows.size() == 0) return 0;
  ChunkReader reader;
  const std::size_t width = get_cell_width(state.schema()[column].type);
  return hash_leaves(reader.read(state, column, rows), width, rows).hash;
}

std::uint64_t hash_piece(const std::byte* cells, std::size_t width, RowRange piece) {
  return hash_leaves(cells + piece.first * width, width, {0, piece.size()}).hash;
}

/// Removes the row counts of `table` from the front of `list`, and returns the row range of each
/// chunk.
std::vector<RowRange> consume_manifest_chunks(const TableInfo& table,
                                              std::span<const std::uint32_t>& list) {
  const auto consume_count = [&](std::size_t max_count) {
    require_valid_peer_data(!list.empty(), "no row count for the table {}", table.name);
    require_valid_peer_data(list[0] <= max_count,
                            "the count {} for the table {}, where the maximum is {}", list[0],
                            table.name, max_count);
    const std::size_t count = list[0];
    list = list.subspan(1);
    return count;
  };
  std::vector<RowRange> chunks;
  if (table.is_keyed()) {
    std::size_t rows = 0;
    for (std::size_t left = consume_count(get_key_chunk(Type::u64, UINT64_MAX) + 1); left > 0;
         --left) {
      chunks.push_back({rows, rows + consume_count(max_rows - rows)});
      rows = chunks.back().end;
    }
    return chunks;
  }
  const std::size_t rows = consume_count(max_rows);
  for (std::size_t chunk = 0; chunk < count_chunks(rows); ++chunk) {
    chunks.push_back(get_chunk_range(rows, chunk));
  }
  return chunks;
}

}  // namespace

std::vector<ColumnRef> list_shared_columns(const Schema& schema) {
  std::vector<ColumnRef> columns = list_column_refs(schema);
  std::erase_if(columns, [&](ColumnRef column) { return !is_shared(schema, column); });
  return columns;
}

StateSender::StateSender(std::shared_ptr<const KeptState> state)
    : state_(std::move(state)), columns_(list_shared_columns(state_->schema())) {
  for (std::size_t table = 0; table < state_->schema().tables.size(); ++table) {
    chunks_.push_back(list_chunk_ranges(*state_, table));
  }
}

std::unique_ptr<live::OutlineT> StateSender::make_manifest() const {
  auto manifest = std::make_unique<live::OutlineT>();
  manifest->fingerprint = state_->fingerprint();
  for (std::size_t table = 0; table < chunks_.size(); ++table) {
    if (!state_->schema().tables[table].is_keyed()) {
      manifest->rows.push_back(static_cast<std::uint32_t>(state_->rows(table)));
      continue;
    }
    manifest->rows.push_back(static_cast<std::uint32_t>(chunks_[table].size()));
    for (const RowRange chunk : chunks_[table]) {
      manifest->rows.push_back(static_cast<std::uint32_t>(chunk.size()));
    }
  }
  for (const ColumnRef column : columns_) {
    for (std::size_t chunk = 0; chunk < chunks_[column.table].size(); ++chunk) {
      manifest->hashes.push_back(
          compute_shared_chunk_hash(*state_, state_->digest(), column, chunk));
    }
  }
  return manifest;
}

void StateSender::set_request(live::WantT request) {
  require_valid_peer_data(!request_, "a second request for cells");
  require_valid_peer_data(request.piece_rows == small_piece_rows || request.piece_rows == leaf_rows,
                          "a request for cells that has the invalid piece size {}",
                          request.piece_rows);
  std::uint64_t hashes = 0;
  // Ascending order ensures that no chunk is requested twice.
  std::optional<std::pair<std::uint32_t, std::uint32_t>> previous;
  for (const live::WantedChunk& requested : request.chunks) {
    const std::pair chunk_key(requested.column(), requested.chunk());
    const auto require_offered = [&](bool condition) {
      require_valid_peer_data(condition,
                              "a request for cells that were not offered (column {}, chunk {})",
                              chunk_key.first, chunk_key.second);
    };
    require_offered((!previous || *previous < chunk_key) && requested.column() < columns_.size());
    const auto& chunks = chunks_[columns_[requested.column()].table];
    require_offered(requested.chunk() < chunks.size() && chunks[requested.chunk()].size() > 0);
    hashes += requested.pieces();
    previous = chunk_key;
  }
  require_valid_peer_data(hashes == request.hashes.size(),
                          "a request for cells that has {} hashes for {} pieces",
                          request.hashes.size(), hashes);
  request_ = std::move(request);
}

void StateSender::send_cells(Framing& out, std::size_t budget) {
  if (!request_ || is_done_) return;
  for (std::size_t read = 0; request_index_ < request_->chunks.size(); read += send_block(out)) {
    if (out.get_pending_byte_count() >= budget || read >= cell_bytes_per_fill) return;
  }
  out.send(live::CellsEndT());
  is_done_ = true;
}

std::size_t StateSender::send_block(Framing& out) {
  const live::WantedChunk requested = request_->chunks[request_index_];
  const ColumnRef column = columns_[requested.column()];
  const Type type = state_->schema()[column].type;
  const std::size_t width = get_cell_width(type);
  const RowRange chunk = chunks_[column.table][requested.chunk()];
  // A keyed chunk may have more rows than the codec takes at once.
  const std::size_t rows = std::min(chunk.size() - row_, chunk_rows);
  const std::byte* const cells =
      reader_.read(*state_, column, {chunk.first + row_, chunk.first + row_ + rows});

  const std::size_t piece_rows = request_->piece_rows;
  const auto differs = [&](std::size_t row) {
    const std::size_t piece = (row_ + row) / piece_rows;
    return piece >= requested.pieces() ||
           request_->hashes[first_hash_ + piece] !=
               hash_piece(cells, width, {row, std::min(rows, row + piece_rows)});
  };
  for (std::size_t row = 0; row < rows; row += piece_rows) {
    const std::size_t first = row;
    while (row < rows && differs(row)) row = std::min(rows, row + piece_rows);
    if (row == first) continue;
    live::CellsT run;
    run.column = requested.column();
    run.chunk = requested.chunk();
    run.first = static_cast<std::uint32_t>(row_ + first);
    run.count = static_cast<std::uint32_t>(row - first);
    run.packed = to_wire_bytes(packer_.pack_cells(type, cells + first * width, row - first));
    out.send(std::move(run));
  }

  row_ += rows;
  if (row_ == chunk.size()) {
    first_hash_ += requested.pieces();
    ++request_index_;
    row_ = 0;
  }
  return rows * width;
}

FetchedState::FetchedState(std::shared_ptr<const KeptState> base, Identity identity,
                           const live::OutlineT& manifest, std::uint64_t max_bytes)
    : base_(std::move(base)),
      identity_(std::move(identity)),
      claimed_fingerprint_(manifest.fingerprint),
      columns_(list_shared_columns(base_->schema())) {
  std::span<const std::uint32_t> list = manifest.rows;
  std::uint64_t bytes = 0;
  for (const TableInfo& table : base_->schema().tables) {
    const std::vector<RowRange> ranges = consume_manifest_chunks(table, list);
    for (const ColumnInfo& column : table.columns) {
      bytes += std::uint64_t{ranges.empty() ? 0 : ranges.back().end} * get_cell_width(column.type);
    }
    if (bytes > max_bytes) {
      throw Error(ErrorKind::damaged,
                  std::format("it offered a state of more than {} bytes", max_bytes),
                  "If the game's states do grow that large, raise LiveOptions::max_state_bytes");
    }
    const std::size_t number = chunks_.size();
    std::vector<Chunk>& chunks = chunks_.emplace_back();
    for (const RowRange range : ranges) {
      chunks.push_back({range, get_chunk_range(*base_, number, chunks.size())});
    }
  }
  std::uint64_t hashes = 0;
  for (const ColumnRef column : columns_) hashes += chunks_[column.table].size();
  require_valid_peer_data(
      list.empty() && hashes == manifest.hashes.size(),
      "a manifest that does not match the schema ({} extra row counts, {} hashes for {} chunks)",
      list.size(), manifest.hashes.size(), hashes);
}

live::WantT FetchedState::make_request(const live::OutlineT& manifest, const Digest& base) {
  auto remote_hash = manifest.hashes.begin();
  for (const ColumnRef column : columns_) {
    for (std::size_t number = 0; number < chunks_[column.table].size(); ++number, ++remote_hash) {
      const Chunk& chunk = chunks_[column.table][number];
      const bool same = chunk.rows.size() == chunk.in_base.size() &&
                        *remote_hash == compute_shared_chunk_hash(*base_, base, column, number);
      if (!same && chunk.rows.size() > 0) patches_[{column, number}] = {};
    }
  }
  live::WantT request;
  const std::size_t piece_rows =
      patches_.size() <= max_chunks_with_small_pieces ? small_piece_rows : leaf_rows;
  request.piece_rows = static_cast<std::uint32_t>(piece_rows);
  ChunkReader reader;
  for (const auto& entry : patches_) {
    const auto [column, number] = entry.first;
    const Chunk& chunk = chunks_[column.table][number];
    const std::size_t rows = std::min(chunk.rows.size(), chunk.in_base.size());
    const auto position = std::ranges::lower_bound(columns_, column) - columns_.begin();
    request.chunks.emplace_back(static_cast<std::uint32_t>(position),
                                static_cast<std::uint32_t>(number),
                                static_cast<std::uint32_t>(ceil_div(rows, piece_rows)));
    if (rows == 0) continue;
    const std::byte* const cells =
        reader.read(*base_, column, {chunk.in_base.first, chunk.in_base.first + rows});
    for (std::size_t row = 0; row < rows; row += piece_rows) {
      request.hashes.push_back(hash_piece(cells, get_cell_width(schema()[column].type),
                                          {row, std::min(rows, row + piece_rows)}));
    }
  }
  return request;
}

void FetchedState::apply_cells(const live::CellsT& cells) {
  const auto require_requested = [&](bool condition) {
    require_valid_peer_data(
        condition, "cells that were not requested (column {}, chunk {}, {} rows from row {})",
        cells.column, cells.chunk, cells.count, cells.first);
  };
  require_requested(cells.column < columns_.size());
  const ColumnRef column = columns_[cells.column];
  const auto found = patches_.find({column, cells.chunk});
  require_requested(found != patches_.end());
  Patch& patch = found->second;
  const Chunk& chunk = chunks_[column.table][cells.chunk];
  // Rows must ascend, which bounds the length of a transfer.
  require_requested(cells.first >= patch.next_row && cells.count > 0 && cells.count <= chunk_rows &&
                    std::uint64_t{cells.first} + cells.count <= chunk.rows.size());
  patch.next_row = std::size_t{cells.first} + cells.count;

  const Type type = schema()[column].type;
  const bool is_first = patch.cells.empty();
  patch.cells.resize(ceil_div(chunk.rows.size(), 8 / get_cell_width(type)));
  auto* const out = reinterpret_cast<std::byte*>(patch.cells.data());
  if (is_first) copy_base(column, chunk, {0, chunk.rows.size()}, out);
  try {
    packer_.unpack_cells(as_byte_span(cells.packed), type, cells.count,
                         out + cells.first * get_cell_width(type));
  } catch (const Error&) {
    throw_peer_data_error(std::format("cells that can't be unpacked (column {}, chunk {})",
                                      cells.column, cells.chunk));
  }
}

std::size_t FetchedState::rows(std::size_t table) const {
  return chunks_[table].empty() ? 0 : chunks_[table].back().rows.end;
}

void FetchedState::copy_base(ColumnRef column, const Chunk& chunk, RowRange subrange,
                             std::byte* out) const {
  const std::size_t width = get_cell_width(schema()[column].type);
  const std::size_t end = std::clamp(chunk.in_base.size(), subrange.first, subrange.end);
  copy_cells(*base_, column, {chunk.in_base.first + subrange.first, chunk.in_base.first + end},
             out);
  std::fill(out + (end - subrange.first) * width, out + subrange.size() * width, std::byte{0});
}

const std::byte* FetchedState::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  const std::size_t width = get_cell_width(schema()[column].type);
  if (!is_shared(schema(), column)) {
    std::fill_n(scratch, range.size() * width, std::byte{0});
    return scratch;
  }
  const std::vector<Chunk>& chunks = chunks_[column.table];
  std::size_t number = find_partition_row(
      {0, chunks.size()}, [&](std::size_t index) { return chunks[index].rows.end <= range.first; });
  for (std::size_t row = range.first; row < range.end; ++number) {
    const Chunk& chunk = chunks.at(number);
    const RowRange subrange{row - chunk.rows.first,
                            std::min(range.end, chunk.rows.end) - chunk.rows.first};
    std::byte* const out = scratch + (row - range.first) * width;
    const auto patch = patches_.find({column, number});
    if (patch == patches_.end() || patch->second.cells.empty()) {
      copy_base(column, chunk, subrange, out);
    } else {
      const auto* const cells = reinterpret_cast<const std::byte*>(patch->second.cells.data());
      std::copy_n(cells + subrange.first * width, subrange.size() * width, out);
    }
    row += subrange.size();
  }
  return scratch;
}

}  // namespace mka::diff
