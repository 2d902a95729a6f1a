#define XXH_INLINE_ALL
// On Arm, the default memory access method of xxHash 0.8.1 violates strict aliasing.
#define XXH_FORCE_MEMORY_ACCESS 0
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <format>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/chunk_reader.hpp>
#include <mka/internal/numbers.hpp>

#include "hash_kernels.hpp"

namespace mka {
namespace {

// Keys past this many chunks share the last one, which keeps the list of chunks short.
constexpr std::uint64_t max_keyed_chunks = 4'096;

std::uint64_t hash_pair(std::uint64_t first, std::uint64_t second) {
  std::array words{first, second};
  if constexpr (std::endian::native == std::endian::big) {
    swap_if_big_endian(reinterpret_cast<std::byte*>(words.data()), 8, words.size());
  }
  return XXH3_64bits(words.data(), sizeof words);
}

std::uint64_t hash_name(const std::string& name) { return XXH3_64bits(name.data(), name.size()); }

CellsDigest hash_leaf(const std::byte* cells, std::size_t width, std::size_t rows, std::size_t leaf,
                      const std::byte* next) {
  std::uint64_t parity = get_hash_kernels().xor_words(cells, rows * width);
  for (std::size_t bits = 32; bits >= 8 * width; bits /= 2) {
    parity = (parity ^ parity >> bits) & ((std::uint64_t{1} << bits) - 1);
  }
  return {compute_leaf_hash(cells, width, rows, leaf, next), parity};
}

void compute_dense_digest(const StateView& view, std::size_t table, Workers& workers,
                          TableDigest& digest) {
  const auto& columns = view.schema().tables[table].columns;
  const std::size_t chunks = count_chunks(digest.rows);
  std::vector<CellsDigest> chunk_digests(columns.size() * chunks);
  std::vector<ChunkReader> readers(workers.get_thread_count());
  workers.for_each(chunk_digests.size(), [&](std::size_t item, unsigned worker) {
    const std::size_t column = item / chunks;
    if (columns[column].local) return;
    const RowRange range = get_chunk_range(digest.rows, item % chunks);
    const std::byte* cells = readers[worker].read(view, {table, column}, range);
    chunk_digests[item] = hash_leaves(cells, get_cell_width(columns[column].type), range);
  });
  for (std::size_t item = 0; item < chunk_digests.size(); ++item) {
    if (columns[item / chunks].local) continue;
    ColumnDigest& column = digest.columns[item / chunks];
    column.add(chunk_digests[item]);
    column.chunks.push_back(chunk_digests[item].hash);
  }
}

void compute_keyed_digest(const StateView& view, std::size_t table, TableDigest& digest) {
  const TableInfo& info = view.schema().tables[table];
  for_each_row(
      view, table, info.columns.size(), [&](std::size_t, std::span<const std::uint64_t> row) {
        const std::uint64_t key = hash_key(row.first(info.get_key_column_count()));
        const std::size_t chunk = get_key_chunk(info.columns[0].type, row[0]);
        for (std::size_t column = 0; column < row.size(); ++column) {
          digest.columns[column].replace_leaf(chunk, {}, hash_keyed_cell(key, row[column]));
        }
      });
}

}  // namespace

const HashKernels& get_hash_kernels() {
  static constexpr std::array all{&baseline_hash_kernels, &avx2_hash_kernels, &avx512_hash_kernels};
  return *all[static_cast<std::size_t>(get_active_isa())];
}

std::uint64_t compute_leaf_hash(const std::byte* cells, std::size_t width, std::size_t rows,
                                std::size_t leaf, const std::byte* next) {
  const std::size_t size = rows * width;
  if constexpr (std::endian::native == std::endian::big) {
    std::array<std::byte, leaf_rows * 8> swapped;
    std::copy_n(cells, size, swapped.data());
    swap_if_big_endian(swapped.data(), width, rows);
    return hash_pair(leaf, get_hash_kernels().hash_xxh3(swapped.data(), size, nullptr));
  }
  return hash_pair(leaf, get_hash_kernels().hash_xxh3(cells, size, next));
}

std::uint64_t hash_bytes(std::span<const std::byte> bytes) {
  return get_hash_kernels().hash_xxh3(bytes.data(), bytes.size(), nullptr);
}

CellsDigest hash_leaves(const std::byte* cells, std::size_t width, RowRange range,
                        const std::byte* next) {
  CellsDigest sum;
  for (std::size_t row = range.first; row < range.end; row += leaf_rows) {
    const std::byte* leaf = cells + (row - range.first) * width;
    const std::size_t rows = std::min(leaf_rows, range.end - row);
    const std::byte* prefetch_address = row + rows < range.end ? leaf + rows * width : next;
    sum.add(hash_leaf(leaf, width, rows, row / leaf_rows, prefetch_address));
  }
  return sum;
}

std::uint64_t hash_key(std::span<const std::uint64_t> key) {
  return hash_pair(key[0], key.size() > 1 ? key[1] : 0);
}

CellsDigest hash_keyed_cell(std::uint64_t key_hash, std::uint64_t raw) {
  return {hash_pair(key_hash, raw), raw};
}

std::size_t get_key_chunk(Type type, std::uint64_t first_key) {
  const std::uint64_t position = type == Type::id ? get_id_slot(first_key) : first_key;
  return static_cast<std::size_t>(std::min(position / chunk_rows, max_keyed_chunks - 1));
}

std::uint64_t hash_table(const TableInfo& info, const TableDigest& digest) {
  if (digest.rows == 0 && is_auxiliary(info)) return 0;
  std::uint64_t sum = 0;
  for (std::size_t column = 0; column < info.columns.size(); ++column) {
    if (info.columns[column].local) continue;
    sum += hash_pair(hash_name(info.columns[column].name), digest.columns[column].hash);
  }
  return hash_pair(hash_pair(hash_name(info.name), digest.rows), sum);
}

std::uint64_t hash_world(std::span<const TableDigest> tables) {
  std::uint64_t sum = 0;
  std::size_t table_count = 0;
  for (const TableDigest& table : tables) {
    sum += table.hash;
    if (table.hash != 0) ++table_count;
  }
  return hash_pair(table_count, sum);
}

TableDigest compute_table_digest(const StateView& view, std::size_t table, Workers& workers) {
  const TableInfo& info = view.schema().tables[table];
  TableDigest digest{count_fingerprinted_rows(info, view.rows(table)), 0,
                     std::vector<ColumnDigest>(info.columns.size())};
  if (info.is_keyed()) {
    compute_keyed_digest(view, table, digest);
  } else {
    compute_dense_digest(view, table, workers, digest);
  }
  digest.hash = hash_table(info, digest);
  return digest;
}

Digest compute_digest(const StateView& view, Workers& workers) {
  Digest digest;
  for (std::size_t table = 0; table < view.schema().tables.size(); ++table) {
    digest.tables.push_back(compute_table_digest(view, table, workers));
  }
  digest.fingerprint = hash_world(digest.tables);
  return digest;
}

RowRange get_chunk_range(const StateView& view, std::size_t table, std::size_t chunk) {
  const TableInfo& info = view.schema().tables[table];
  if (!info.is_keyed()) return get_chunk_range(view.rows(table), chunk);
  const auto find_first_row = [&](std::size_t target_chunk) {
    return find_partition_row({0, view.rows(table)}, [&](std::size_t row) {
      return get_key_chunk(info.columns[0].type, read_cell(view, {table, 0}, row)) < target_chunk;
    });
  };
  return {find_first_row(chunk), find_first_row(chunk + 1)};
}

std::string hash_text(std::uint64_t hash) { return std::format("{:016x}", hash); }

}  // namespace mka
