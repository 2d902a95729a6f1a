#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/write_log.hpp>
#include <mka/simulation.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// Returns the 16 bits of a chunk's `hash` that a recording stores.
constexpr std::uint16_t get_chunk_tag(std::uint64_t hash) {
  return static_cast<std::uint16_t>(hash);
}

/// Returns the number of bits of a bucket's hash that a recording stores for a table of `row_count`
/// rows. Locating a divergence tests each row against its lane, and a few against a smaller bucket.
/// The total probability of a false match stays below one in a million.
constexpr std::size_t compute_check_bit_count(std::size_t row_count) {
  return 20 + static_cast<std::size_t>(std::bit_width(row_count + row_count / 8 + 8));
}
constexpr std::uint64_t get_low_bits(std::uint64_t bits, std::size_t count) {
  return bits & ((std::uint64_t{1} << count) - 1);
}
inline constexpr std::size_t writer_hash_bytes = 3;

/// Returns the name of `routine` in a recording, such as "system growth".
std::string format_writer_name(const RoutineInfo& routine);
/// Returns the 16-bit hash that represents the writer `name` in each step.
std::uint16_t compute_writer_id(std::string_view name);

/// The changes that one step made to the fingerprint tree. Entries that are not listed are
/// unchanged.
struct StepDigest {
  struct Table {
    std::size_t table = 0;
    std::size_t row_count = 0;

    friend bool operator==(const Table&, const Table&) = default;
  };
  struct Chunk {
    std::uint32_t chunk = 0;
    std::uint16_t tag = 0;  ///< 0 for a chunk that lost all its rows.

    friend bool operator==(const Chunk&, const Chunk&) = default;
  };
  struct Bucket {
    std::size_t bucket = 0;
    CellsDigest change;  ///< Files store `check_bit_count` bits of the hash.

    friend bool operator==(const Bucket&, const Bucket&) = default;
  };
  struct Writer {
    WriterKind kind = WriterKind::routine;
    std::uint16_t id = 0;
    std::uint32_t hash = 0;  ///< The low `writer_hash_bytes` bytes.
    ColumnRef column = {};   ///< Only for an external write, which has no id or hash.

    friend bool operator==(const Writer&, const Writer&) = default;
  };
  struct Column {
    ColumnRef column;
    CellsDigest digest;
    std::size_t first_chunk = 0;  ///< Index into `chunks`.
    std::size_t chunk_count = 0;
    std::size_t first_bucket = 0;
    std::size_t bucket_count = 0;
    std::size_t check_bit_count = compute_check_bit_count(0);
    bool has_markers = true;  ///< False if it was recorded without marker buckets, as in format 2.

    friend bool operator==(const Column&, const Column&) = default;
  };

  std::vector<Table> tables;    ///< Tables whose row count changed, in order.
  std::vector<Column> columns;  ///< Columns whose hash changed, in order.
  std::vector<Chunk> chunks;

  /// Whether the members below are set. False for steps in format 1.
  bool has_details = false;
  std::vector<Bucket> buckets;
  std::vector<Writer> writers;  ///< In invocation order.
  /// A file has only the low `writer_hash_bytes` bytes of each delta.
  ColumnChanges changes;
  /// The names of writers that run for the first time since the last keyframe.
  std::vector<std::string> writer_names;
  /// An attached game's encoded change log, or empty. `columns` and `changes` then omit the clock,
  /// and the columns that it stores as deltas: see <mka/internal/replay/logged_state.hpp>.
  std::vector<std::byte> change_log;
  StepCalls calls;

  /// Returns the changed chunks of `column`, an element of `columns`, in order.
  std::span<const Chunk> get_chunks(const Column& column) const {
    return std::span(chunks).subspan(column.first_chunk, column.chunk_count);
  }
  std::span<const Bucket> get_buckets(const Column& column) const {
    return std::span(buckets).subspan(column.first_bucket, column.bucket_count);
  }
  /// Returns the entry of `column`, or null if it did not change.
  const Column* find(ColumnRef column) const;
  void clear();

  friend bool operator==(const StepDigest&, const StepDigest&) = default;
};

/// Stores the differences between `before` and `after` in `step_digest`, reusing its memory, and
/// then updates `before` to equal `after`. An unchanged table or column costs one comparison.
void compute_step_digest(Digest& before, const Digest& after, StepDigest& step_digest);

/// Returns `invocation` in its stored form, with the writer `id` and a truncated hash.
StepDigest::Writer to_recorded_writer(const WriteLogEntry& invocation, std::uint16_t id);

/// Builds the `StepDigest` of each step of one simulation.
class StepDigestBuilder {
 public:
  /// Enables diagnostics in `world`, which must outlive the builder.
  explicit StepDigestBuilder(Simulation& world);

  void begin_step();
  /// Returns the digest of the step since `begin_step`. It is valid until the next step begins.
  StepDigest& end_step();
  /// Makes the next use of each writer and call site add its name to the digest again.
  void reset_writer_names();
  /// Starts again from the world's state after a restore. The names of call sites that were added
  /// in the steps up to `last_retained_step` are not added again.
  void restart(std::uint64_t last_retained_step);

 private:
  struct RoutineEntry {
    std::uint16_t id = 0;
    bool is_name_written = false;
  };

  StepDigest::Writer make_writer(const WriteLogEntry& invocation);
  void add_calls();

  Simulation* world_;
  Digest before_;
  StepDigest digest_;
  std::vector<ColumnChange> pre_step_changes_;
  std::uint64_t initial_fingerprint_ = 0;
  std::vector<RoutineEntry> routines_;
  std::shared_ptr<const void> call_counting_;
  std::map<std::uint32_t, std::uint64_t> site_naming_steps_;  // By site id.
};

}  // namespace mka
