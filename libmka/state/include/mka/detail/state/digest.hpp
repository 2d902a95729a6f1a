#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <span>
#include <string>
#include <vector>

// The fingerprint is a hash tree: world, table, column, chunk, leaf. A chunk's hash is the wrapping
// sum of its leaves' hashes, and a column's is the sum of its chunks', so a write rehashes only one
// leaf. In a keyed table, each row is a leaf and a chunk is a range of the first key, so an
// insertion changes no other leaf.

namespace mka {

inline constexpr std::size_t leaf_rows = 1'024;
inline constexpr std::size_t chunk_rows = 16'384;

constexpr std::size_t count_chunks(std::size_t rows) {
  return (rows + chunk_rows - 1) / chunk_rows;
}

/// Returns the row range of `chunk` in an unkeyed table of `rows` rows.
constexpr RowRange get_chunk_range(std::size_t rows, std::size_t chunk) {
  const std::size_t first = chunk < count_chunks(rows) ? chunk * chunk_rows : rows;
  return {first, rows - first < chunk_rows ? rows : first + chunk_rows};
}

/// The hash of some cells, and the XOR of their raw values.
struct CellsDigest {
  std::uint64_t hash = 0;
  std::uint64_t parity = 0;

  void add(CellsDigest more) {
    hash += more.hash;
    parity ^= more.parity;
  }
  CellsDigest subtract(CellsDigest other) const {
    return {hash - other.hash, parity ^ other.parity};
  }
  friend bool operator==(CellsDigest, CellsDigest) = default;
};

/// All zero for a local column.
struct ColumnDigest : CellsDigest {
  std::vector<std::uint64_t> chunks;
  /// The change in each sketch bucket since diagnostics were enabled: see
  /// <mka/internal/state/sketch.hpp>. Not part of the fingerprint.
  std::vector<CellsDigest> buckets = {};

  /// Returns the hash of chunk `index`, which is 0 for an empty chunk or one past the end.
  std::uint64_t get_chunk_hash(std::size_t index) const {
    return index < chunks.size() ? chunks[index] : 0;
  }

  /// Replaces the leaf digest `before` with `after` in chunk `index`. An absent leaf is all zero.
  void replace_leaf(std::size_t index, CellsDigest before, CellsDigest after) {
    if (index >= chunks.size()) chunks.resize(index + 1);
    chunks[index] += after.hash - before.hash;
    add(after.subtract(before));
  }
};

struct TableDigest {
  std::size_t rows = 0;
  std::uint64_t hash = 0;
  std::vector<ColumnDigest> columns;
};

struct Digest {
  std::uint64_t fingerprint = 0;
  std::vector<TableDigest> tables;

  const ColumnDigest& operator[](ColumnRef column_ref) const {
    return tables[column_ref.table].columns[column_ref.column];
  }
};

/// Computes the digest of `view` from all of its cells.
Digest compute_digest(const StateView& view, Workers& workers);
TableDigest compute_table_digest(const StateView& view, std::size_t table, Workers& workers);

/// Returns the row range of `chunk` in any `table`, which is empty for a chunk past the end.
RowRange get_chunk_range(const StateView& view, std::size_t table, std::size_t chunk);

/// Formats `hash` as 16 hexadecimal digits.
std::string hash_text(std::uint64_t hash);

// Primitives for incremental hashing, and for evaluating a hypothetical change.

/// Returns the 64-bit XXH3 hash of `bytes`, using the active instruction set.
std::uint64_t hash_bytes(std::span<const std::byte> bytes);

/// Returns the sum of the leaf digests in `range`, which starts at a leaf boundary and ends at one
/// or at the table's end. `cells` points at its first cell, in native byte order. `next` is
/// prefetched unless it is null.
CellsDigest hash_leaves(const std::byte* cells, std::size_t width, RowRange range,
                        const std::byte* next = nullptr);

/// In a keyed table, each cell is hashed with the raw values of its row's keys.
std::uint64_t hash_key(std::span<const std::uint64_t> key);
CellsDigest hash_keyed_cell(std::uint64_t key_hash, std::uint64_t raw);
std::size_t get_key_chunk(Type type, std::uint64_t first_key);

/// Returns the row count that the digest uses for a table of `rows` rows: 0 for the string table.
inline std::size_t count_fingerprinted_rows(const TableInfo& info, std::size_t rows) {
  return info.kind == TableKind::strings ? 0 : rows;
}
/// Returns a table's hash from its row count and column hashes. It depends on the names of the
/// table and columns, and not on their order.
std::uint64_t hash_table(const TableInfo& info, const TableDigest& digest);
/// Returns the fingerprint from the hashes of `tables`, independent of their order.
std::uint64_t hash_world(std::span<const TableDigest> tables);

}  // namespace mka
