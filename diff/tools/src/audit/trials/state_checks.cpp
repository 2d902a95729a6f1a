#include <algorithm>
#include <cstring>
#include <mka/internal/divergence/columns.hpp>
#include <mka/state/probe.hpp>
#include <mka/state/snapshot.hpp>
#include <tuple>
#include <vector>

#include "audit/trials/trial_run.hpp"

namespace mka::diff {
namespace {

/// While a step is traced, substitutes a state without the writes that set no dirty bit, so that
/// those appear as differences from the baseline.
class Rehash final : public Variation {
 public:
  using Variation::Variation;

  void before_step() override {
    if (get_run().is_traced()) tracked_state_.emplace(get_run().get_world());
  }

  void after_action(const Action& action) override {
    if (!tracked_state_) return;
    const Simulation& world = get_run().get_world();
    const auto untracked = action.routine ? find_untracked_writes(world) : std::vector<OldCell>();
    tracked_state_->assign(world, world.workers());
    for (const auto& [column_ref, row, raw] : untracked) tracked_state_->set(column_ref, row, raw);
  }

  void after_step() override {
    tracked_state_.reset();
    if (const auto index = probe_of(get_run().get_world()).rebuild_indices()) {
      throw Error(ErrorKind::game, "the index of " + *index + " was updated incorrectly");
    }
  }

  const StateView* get_substitute_state() override {
    return tracked_state_ ? &*tracked_state_ : nullptr;
  }
  bool requires_rehash() const override { return true; }

 private:
  using OldCell = std::tuple<ColumnRef, std::size_t, std::uint64_t>;

  std::vector<OldCell> find_untracked_writes(const Simulation& world) const {
    std::vector<OldCell> untracked;
    for (const ColumnRef column : list_column_refs(world.schema())) {
      const std::size_t table = column.table;
      if (!world.schema().tables[table].is_entity_table()) continue;
      const std::size_t rows = std::min(world.rows(table), tracked_state_->rows(table));
      const std::vector<std::uint64_t> before = read_cells(*tracked_state_, column, {0, rows});
      const std::vector<std::uint64_t> cells = read_cells(world, column, {0, rows});
      for (std::size_t row = 0; row < rows; ++row) {
        if (cells[row] != before[row] && !probe_of(world).changed(column, row))
          untracked.emplace_back(column, row, before[row]);
      }
    }
    return untracked;
  }

  std::optional<Snapshot> tracked_state_;
};

/// Appends to `rows` the rows of the NaNs in `cells`. It compares bits, which no compiler flag can
/// change.
template <class Bits>
void find_nans(const std::byte* cells, RowRange range, Bits infinity,
               std::vector<std::size_t>& rows) {
  for (std::size_t row = 0; row < range.size(); ++row) {
    Bits bits = 0;
    std::memcpy(&bits, cells + row * sizeof bits, sizeof bits);
    if (static_cast<Bits>(bits << 1) > static_cast<Bits>(infinity << 1))
      rows.push_back(range.first + row);
  }
}

/// Processors differ in the sign of the NaNs that they produce, so this substitutes a state with
/// each NaN's sign flipped.
class NanSignVariation final : public Variation {
 public:
  using Variation::Variation;

  void start() override {
    const Schema& schema = get_run().get_world().schema();
    for (const ColumnRef column : list_column_refs(schema)) {
      if (is_float(schema[column].type) && !schema[column].local) columns_.push_back(column);
    }
    if (columns_.empty()) limit_coverage(Coverage::skipped, "the state has no floats");
    flip_nans(nullptr);
  }

  void before_step() override { before_ = get_run().get_world().digest(); }
  void after_action(const Action& /*action*/) override { flip_nans(nullptr); }
  void after_step() override { flip_nans(flipped_ ? nullptr : &before_); }
  const StateView* get_substitute_state() override { return flipped_ ? &*flipped_ : nullptr; }
  bool requires_rehash() const override { return flipped_.has_value(); }

 private:
  /// Rebuilds `flipped_`. Skips the chunks whose hashes equal those in `clean`, the digest of a
  /// state without NaNs.
  void flip_nans(const Digest* clean) {
    flipped_.reset();
    const Simulation& world = get_run().get_world();
    for (const ColumnRef column_ref : columns_) {
      const bool is_wide = world.schema()[column_ref].type == Type::f64;
      for (const std::size_t row : find_nan_rows(world, column_ref, clean)) {
        if (!flipped_) flipped_.emplace(world);
        flipped_->set(column_ref, row,
                      flipped_->get(column_ref, row) ^ (std::uint64_t{1} << (is_wide ? 63 : 31)));
      }
    }
  }

  std::vector<std::size_t> find_nan_rows(const Simulation& world, ColumnRef column_ref,
                                         const Digest* clean) {
    std::vector<std::size_t> found;
    if (clean != nullptr && (*clean)[column_ref].hash == world.digest()[column_ref].hash)
      return found;
    const bool by_chunk =
        clean != nullptr && world.schema().tables[column_ref.table].is_entity_table();
    const std::size_t rows = world.rows(column_ref.table);
    for (std::size_t chunk = 0; chunk < count_chunks(rows); ++chunk) {
      if (by_chunk && (*clean)[column_ref].get_chunk_hash(chunk) ==
                          world.digest()[column_ref].get_chunk_hash(chunk))
        continue;
      const RowRange range = get_chunk_range(rows, chunk);
      const std::byte* cells =
          world.read(column_ref, range, reinterpret_cast<std::byte*>(scratch_.data()));
      if (world.schema()[column_ref].type == Type::f64) {
        find_nans<std::uint64_t>(cells, range, 0x7ff0'0000'0000'0000, found);
      } else {
        find_nans<std::uint32_t>(cells, range, 0x7f80'0000, found);
      }
    }
    return found;
  }

  std::vector<ColumnRef> columns_;
  std::vector<std::uint64_t> scratch_ = std::vector<std::uint64_t>(chunk_rows);
  Digest before_;
  std::optional<Snapshot> flipped_;
};

}  // namespace

std::unique_ptr<Variation> make_state_check(Trial trial, TrialRun& run) {
  if (trial == Trial::rehash) return std::make_unique<Rehash>(run);
  if (trial == Trial::nan) return std::make_unique<NanSignVariation>(run);
  return nullptr;
}

}  // namespace mka::diff
