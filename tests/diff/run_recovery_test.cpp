// Tests the recovery of a run of adjacent differing rows from one step's buckets.

#include <boost/test/unit_test.hpp>
#include <mka/game.hpp>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/recovery.hpp>
#include <mka/world.hpp>
#include <random>
#include <vector>

namespace run_recovery_test {
namespace {

using namespace mka;

constexpr std::size_t tile_count = 2'100;

struct Tile : Table<"tiles"> {
  using Height = Column<Tile, "height", std::int64_t>;
};

/// What the next step adds to each row, besides 1.
std::vector<std::uint64_t> height_deltas;

void define_tiles(Game& game) {
  game.table<Tile::Height>({.rows = tile_count});
  game.system("erode", Every::day, [](WriteAny<Tile::Height> height) {
    for (std::uint32_t row = 0; row < tile_count; ++row)
      height[Ref<Tile>{row}] += 1 + static_cast<std::int64_t>(height_deltas[row]);
  });
}

class RunRecovery {
 public:
  /// Returns whether a row of `run` is recovered, and requires each recovered value to be correct.
  bool recover_run(RowRange run, bool has_markers) {
    height_deltas.assign(tile_count, 0);
    for (std::size_t row = run.first; row < run.end; ++row)
      height_deltas[row] = 1 + random() % (run.first % 2 == 0 ? 3 : std::uint64_t{1} << 60);
    const auto recorded = definition_->create(1, {.threads = 1});
    StepDigest recorded_digest = run_step(*recorded);
    for (StepDigest::Column& column : recorded_digest.columns) column.has_markers = has_markers;
    for (StepDigest::Bucket& bucket : recorded_digest.buckets) {
      if (!has_markers && is_marker_bucket(bucket.bucket)) bucket.change = {};
    }
    Desync desync;
    diff::compare_digests(replayed_->schema(), recorded->digest(), replayed_->digest(),
                          diff::ChunkHashes::tags, desync);
    diff::recover_dense_cells(*replayed_, recorded->digest(), {&recorded_digest, &replayed_digest_},
                              desync.columns.at(0).column_ref.table, desync);
    for (const DifferingCell& cell : desync.columns[0].cells) {
      BOOST_REQUIRE_NE(height_deltas[cell.row], 0U);
      BOOST_REQUIRE_EQUAL(cell.values[0].value().raw, 1 + height_deltas[cell.row]);
    }
    return !desync.columns[0].cells.empty();
  }

  std::mt19937_64 random{34};

 private:
  static StepDigest run_step(Simulation& world) {
    height_deltas.resize(tile_count);
    StepDigestBuilder builder(world);
    builder.begin_step();
    world.step();
    return builder.end_step();
  }

  std::shared_ptr<const Definition> definition_ =
      (height_deltas.clear(), Catalog{{{"tiles", "", define_tiles}}}.define("tiles"));
  std::unique_ptr<Simulation> replayed_ = definition_->create(1, {.threads = 1});
  StepDigest replayed_digest_ = run_step(*replayed_);
};

}  // namespace

BOOST_AUTO_TEST_SUITE(run_recovery)

BOOST_FIXTURE_TEST_CASE(every_run_of_adjacent_rows_gives_a_row, RunRecovery) {
  for (std::size_t length = 2; length <= 130; ++length) {
    for (const std::size_t first : {std::size_t{0}, tile_count - length, leaf_rows - length / 2,
                                    static_cast<std::size_t>(random() % (tile_count - length))}) {
      BOOST_TEST(recover_run({first, first + length}, true), length << " rows from " << first);
    }
  }
}

// Only a sample is then alone in a bucket, and one row in 64 is a sample.
BOOST_FIXTURE_TEST_CASE(without_markers_a_run_gives_a_row_if_it_has_a_sample, RunRecovery) {
  int recovered_count = 0;
  for (int sample = 0; sample < 120; ++sample) {
    const auto first = static_cast<std::size_t>(random() % (tile_count - 63));
    const RowRange run{first, first + 34 + static_cast<std::size_t>(sample % 30)};
    bool has_sample = false;
    for (std::size_t row = run.first; row < run.end; ++row)
      has_sample = has_sample || get_row_buckets(row)[2] != no_bucket;
    const bool is_recovered = recover_run(run, false);
    if (has_sample) BOOST_TEST(is_recovered, run.size() << " rows from " << first);
    recovered_count += is_recovered ? 1 : 0;
  }
  BOOST_TEST_MESSAGE("recovered " << recovered_count << " of 120");
  BOOST_TEST(recovered_count < 120);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace run_recovery_test
