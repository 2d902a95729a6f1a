#include <games.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/trace.hpp>
#include <mka/state/rows.hpp>
#include <numeric>
#include <random>

#include "replay/recorded.hpp"

namespace player_test {

using namespace mka;
using namespace mka::test;

namespace {

const Catalog& get_catalog() {
  static const Catalog games{corpus::list_games()};
  return games;
}

/// Big enough for several chunks, and for keyframes of several pieces.
std::shared_ptr<const Rules> create_scale_rules() {
  return get_catalog().create("scale", {{"pops", "50000"}});
}
std::shared_ptr<const Rules> create_monthly_realm_rules() {
  return get_catalog().create("realm", {{"size", "4"}, {"step", "month"}});
}

/// Applies `step_digest` to `digest`. Chunk hashes are replaced by their tags, as in a file.
void apply_recorded_digest(const StepDigest& step_digest, Digest& digest) {
  for (const auto& [table, rows] : step_digest.tables) digest.tables[table].rows = rows;
  for (const StepDigest::Column& changed : step_digest.columns) {
    ColumnDigest& column = digest.tables[changed.column.table].columns[changed.column.column];
    static_cast<CellsDigest&>(column) = changed.digest;
    for (const auto [chunk, tag] : step_digest.get_chunks(changed)) {
      if (chunk >= column.chunks.size()) column.chunks.resize(chunk + 1);
      column.chunks[chunk] = tag;
    }
  }
}

bool are_digests_equal(const Digest& reconstructed, const Digest& actual) {
  for (std::size_t table = 0; table < actual.tables.size(); ++table) {
    if (reconstructed.tables[table].rows != actual.tables[table].rows) return false;
    for (std::size_t index = 0; index < actual.tables[table].columns.size(); ++index) {
      const ColumnDigest& a = reconstructed[{table, index}];
      const ColumnDigest& b = actual[{table, index}];
      if (a.hash != b.hash || a.parity != b.parity) return false;
      for (std::size_t chunk = 0; chunk < std::max(a.chunks.size(), b.chunks.size()); ++chunk) {
        if (get_chunk_tag(a.get_chunk_hash(chunk)) != get_chunk_tag(b.get_chunk_hash(chunk)))
          return false;
      }
    }
  }
  return true;
}

/// Writes `raw` to row 0 without setting the dirty bit, as a wild pointer would.
void write_untracked(World& world, std::string_view table, std::string_view column,
                     std::uint64_t raw) {
  const ColumnRef column_ref = world.schema().column_named(table, column);
  auto* cells = const_cast<std::byte*>(world.read(column_ref, {0, 1}, nullptr));
  store_cell(cells, get_cell_width(world.schema()[column_ref].type), 0, raw);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(replaying)

BOOST_AUTO_TEST_CASE(seeking_to_any_step_equals_replaying_to_it) {
  for (const auto& rules : {create_scale_rules(), create_monthly_realm_rules()}) {
    const RecordedGame recorded = record_game(rules, 58, 3);
    std::vector<std::uint64_t> targets(recorded.fingerprints.size());
    std::iota(targets.begin(), targets.end(), 0);
    std::shuffle(targets.begin(), targets.end(), std::mt19937(5));
    Player player(recorded.open_recording(), rules, {.threads = 1});
    for (const std::uint64_t target : targets) {
      BOOST_REQUIRE(!player.seek(target));
      BOOST_TEST(compute_digest(player.world(), player.world().workers()).fingerprint ==
                 recorded.fingerprints[target]);
    }
  }
}

BOOST_AUTO_TEST_CASE(partial_keyframes_store_only_changes_in_bounded_chains) {
  const auto keyframes = record_game(create_scale_rules(), 20, 1).open_recording().get_keyframes();
  BOOST_REQUIRE(keyframes.size() == 21U);
  for (std::size_t index = 0; index < keyframes.size(); ++index) {
    BOOST_TEST(keyframes[index].is_partial == (index % 16 != 0));
  }
  BOOST_TEST(keyframes[15].bytes < keyframes[16].bytes * 9 / 10);
  BOOST_TEST(record_game(create_scale_rules(), 5, 0).open_recording().get_keyframes().size() == 1U);
}

BOOST_AUTO_TEST_CASE(step_digests_reconstruct_the_fingerprint_tree) {
  for (const auto& rules : {create_scale_rules(), create_monthly_realm_rules()}) {
    Player player(record_game(rules, 100, 0).open_recording(), rules, {.threads = 1});
    Digest reconstructed = player.world().digest();
    while (!player.is_at_end()) {
      BOOST_REQUIRE(!player.step());
      BOOST_REQUIRE(are_digests_equal(reconstructed, player.get_previous_digest()));
      BOOST_REQUIRE(!are_digests_equal(reconstructed, player.world().digest()));
      apply_recorded_digest(player.get_replayed_step().digest, reconstructed);
      BOOST_REQUIRE(are_digests_equal(reconstructed, player.world().digest()));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_recording_starts_at_the_current_step) {
  World world(create_monthly_realm_rules(), 3);
  for (int step = 0; step < 30; ++step) world.step(world.ask_bots());
  const Recording recording = record_game(world, 25, 10).open_recording();
  BOOST_TEST(recording.get_first_step() == 30U);
  const Verification result = verify_recording(recording, world.rules());
  BOOST_TEST(result.passed());
  BOOST_TEST(result.checked_step_count == 25U);
  BOOST_TEST(result.fingerprint == world.fingerprint());
}

BOOST_AUTO_TEST_CASE(shards_partition_the_steps_and_start_on_keyframes) {
  for (const std::uint64_t interval : {0, 1, 7, 10, 50}) {
    const Recording recording = record_game(Ledger().create_rules(), 50, interval).open_recording();
    for (std::uint64_t count = 1; count < 12; ++count) {
      std::uint64_t previous_end = 0;
      for (std::uint64_t index = 1; index <= count; ++index) {
        const StepRange shard_range = compute_shard_range(recording, {0, 50}, {index, count});
        BOOST_TEST_REQUIRE((shard_range.from == previous_end));
        BOOST_TEST_REQUIRE((shard_range.to >= shard_range.from));
        BOOST_TEST(
            (shard_range.get_step_count() == 0 ||
             recording.get_keyframes()[recording.get_keyframe_index(shard_range.from)].step ==
                 shard_range.from));
        BOOST_TEST((interval == 0 || shard_range.get_step_count() <= 50 / count + interval + 1));
        previous_end = shard_range.to;
      }
      BOOST_TEST(previous_end == 50U);
    }
  }
}

BOOST_AUTO_TEST_CASE(verification_finds_the_first_divergent_step) {
  const Recording recording = record_game(Ledger().create_rules(), 20, 5).open_recording();
  for (const std::uint64_t step : {1, 5, 13, 20}) {
    const Verification result =
        verify_recording(recording, Ledger{.bonus_start_step = step}.create_rules());
    BOOST_TEST(result.divergence.value().step == step);
    BOOST_TEST(result.checked_step_count == step);
  }
}

BOOST_AUTO_TEST_CASE(verification_finds_a_different_outcome_with_equal_fingerprints) {
  const auto divergence =
      verify_recording(record_game(Ledger().create_rules(), 9, 0).open_recording(),
                       Ledger{.accepts_zero = false}.create_rules())
          .divergence.value();
  BOOST_TEST(divergence.step == 4U);
  BOOST_TEST(divergence.command_index.value() == 2U);
  BOOST_TEST(divergence.recorded_fingerprint == divergence.replayed_fingerprint);
}

BOOST_AUTO_TEST_CASE(an_incompatible_build_is_rejected_with_the_requirement) {
  const Recording recording = record_game(Ledger().create_rules(), 3, 0).open_recording();
  const auto catch_rejection = [&](const Ledger& other) {
    return catch_error_message(ErrorKind::incompatible,
                               [&] { const Player player(recording, other.create_rules()); });
  };
  BOOST_TEST(contains(catch_rejection({.rules_version = 2}), "needs rules version 1, not 2"));
  BOOST_TEST(contains(catch_rejection({.content = 8}), "content rates 0000000000000007"));
  BOOST_TEST(contains(catch_rejection({.has_debt = true}), "without column accounts.debt"));

  Rules modded = *Ledger().create_rules();
  modded.identity.build = "another compiler";
  modded.identity.mods = {{"colours", "1.0", 1, true}};
  BOOST_TEST(find_incompatibilities(recording, modded).empty());
  modded.identity.mods[0].cosmetic = false;
  BOOST_TEST(contains(find_incompatibilities(recording, modded).at(0), "without mod colours 1.0"));
}

BOOST_AUTO_TEST_CASE(a_local_column_is_compatible_and_step_digests_are_remapped) {
  const auto with_camera = Ledger{.has_camera = true}.create_rules();
  Player player(record_game(Ledger().create_rules(), 3, 0).open_recording(), with_camera);
  BOOST_TEST(!player.step());
  const ColumnRef balance = with_camera->schema.column_named("accounts", "balance");
  BOOST_REQUIRE(player.get_replayed_step().digest.find(balance) != nullptr);
  BOOST_TEST(player.get_replayed_step().digest.find(balance)->digest.hash ==
             player.world().digest()[balance].hash);
}

BOOST_AUTO_TEST_CASE(a_step_that_bypasses_the_recorder_is_rejected) {
  World world(Ledger().create_rules(), 1);
  MemorySink sink;
  Recorder recorder(sink, world);
  const std::array unknown{Command{.kind = 9}};
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage, [&] { recorder.step(unknown); }), "kind 9"));
  recorder.step();
  world.step();
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { recorder.step(); }),
                      "through the recorder"));
  BOOST_TEST(Recording(memory_source(sink.bytes)).get_last_step() == 1U);
}

BOOST_AUTO_TEST_CASE(a_keyframe_fingerprint_mismatch_fails_verification) {
  World world(create_scale_rules(), 1);
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 2});
  write_untracked(world, "pops", "literacy", 123'456);
  for (int step = 0; step < 3; ++step) recorder.step();
  const Verification result = verify_recording(Recording(memory_source(sink.bytes)), world.rules());
  BOOST_TEST(result.checked_step_count == 3U);
  BOOST_TEST(contains(result.error.value().what(), "keyframe at step 2 does not have"));
}

BOOST_AUTO_TEST_CASE(a_corrupt_state_skips_only_its_keyframe) {
  World world(create_scale_rules(), 1);
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 1});
  recorder.begin_step({});
  world.step();
  write_untracked(world, "locations", "owner", 9'999);
  recorder.end_step({});
  write_untracked(world, "locations", "owner", 0);
  recorder.step();
  const Recording recording(memory_source(sink.bytes));
  BOOST_TEST_REQUIRE(recording.get_keyframes().size() == 2U);
  BOOST_TEST(recording.get_keyframes()[1].step == 2U);
  BOOST_TEST(verify_recording(recording, world.rules()).passed());
}

BOOST_FIXTURE_TEST_CASE(a_keyframe_that_cannot_be_saved_is_reported_and_retried,
                        TemporaryDirectory) {
  World world(create_scale_rules(), 1);
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 4});
  while (world.clock().step < 3) recorder.step();
  recorder.begin_step({});
  world.step();
  write_untracked(world, "locations", "owner", 9'999);
  recorder.end_step({});
  write_untracked(world, "locations", "owner", 0);
  recorder.step();
  recorder.finish();

  const SourcePtr source = memory_source(sink.bytes);
  BOOST_TEST(Recording(source).get_keyframes().back().step == 5U);
  const CheckResult result = check_recording(source, world.workers());
  BOOST_TEST(contains(result.cause, "the state at step 4 was too corrupt"));
  BOOST_TEST(contains(result.cause, "locations.owner"));
  BOOST_TEST(salvage_recording(source, get_path("copy.mkr"), world.workers()).losses.empty());
}

BOOST_FIXTURE_TEST_CASE(any_step_range_cuts_to_a_standalone_recording, TemporaryDirectory) {
  const RecordedGame recorded = record_game(create_monthly_realm_rules(), 24, 8);
  const std::vector<std::optional<std::uint64_t>> intervals{std::nullopt, 0, 5};
  for (const StepRange range : {StepRange{0, 24}, {3, 3}, {5, 19}, {8, 16}, {23, 24}}) {
    for (const auto interval : intervals) {
      write_cut(recorded.open_recording(), get_catalog(), get_path("cut.mkr"), {range, interval});
      const Recording output(get_path("cut.mkr"));
      const Verification result = verify_recording(output, recorded.rules);
      BOOST_TEST(result.passed());
      BOOST_TEST((output.get_completion_status() == CompletionStatus::finished));
      BOOST_TEST(result.checked_step_count == range.get_step_count());
      BOOST_TEST(result.fingerprint == recorded.fingerprints[range.to]);
      const std::uint64_t extra_keyframe_count = !interval        ? range.to / 8 - range.from / 8
                                                 : interval == 0U ? 0
                                                                  : range.get_step_count() / 5;
      BOOST_TEST(output.get_keyframes().size() == 1 + extra_keyframe_count);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_trace_follows_its_entity_when_the_row_moves) {
  const RecordedGame recorded = record_game(create_monthly_realm_rules(), 120, 0);
  const Schema& schema = recorded.rules->schema;
  std::size_t moved_count = 0;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    Player player(recorded.open_recording(), recorded.rules, {.threads = 1});
    const Simulation& world = player.world();
    if (schema.tables[table].kind != TableKind::dynamic || world.rows(table) == 0) continue;
    const ColumnRef column{table, schema.tables[table].columns.size() - 1};
    const std::size_t first_row = world.rows(table) - 1;
    const std::uint64_t id = entity_at(world, table, first_row).value();
    std::optional<std::uint64_t> value = read_cell(world, column, first_row);
    const auto on_change = [&](const TracedChange& change) {
      BOOST_TEST((change.before == value));
      BOOST_TEST((change.after != value));
      value = change.after;
    };
    const auto compare_with_scan = [&](std::uint64_t /*step*/, std::uint64_t /*last_step*/) {
      const auto row = find_entity(world, table, id);
      BOOST_TEST((row ? value == read_cell(world, column, *row) : !value));
      moved_count += row && row != first_row ? 1 : 0;
    };
    const TracedCell cell = resolve_traced_cell(world, column, std::to_string(first_row));
    BOOST_TEST(!trace_cell_changes(player, cell, 120, on_change, compare_with_scan));
  }
  BOOST_TEST(moved_count > 0U);
}

BOOST_AUTO_TEST_CASE(a_trace_of_a_list_or_a_map_has_all_of_its_owners_items) {
  const RecordedGame recorded = record_game(create_monthly_realm_rules(), 400, 0);
  const Schema& schema = recorded.rules->schema;
  Player last(recorded.open_recording(), recorded.rules, {.threads = 1});
  last.seek(400);
  for (const char* name : {"countries@late_rulers", "countries@grudges"}) {
    const ColumnRef column = schema.column_named(name, "value");
    BOOST_REQUIRE(last.world().rows(column.table) > 0U);
    const std::uint64_t owner = read_cell(last.world(), {column.table, 0}, 0);
    CellValues expected;
    for (std::size_t row = 0; row < last.world().rows(column.table); ++row) {
      const RowIdentity identity = read_row_identity(last.world(), column.table, row);
      if (identity[0] == owner) expected[identity] = read_cell(last.world(), column, row);
    }
    Player player(recorded.open_recording(), recorded.rules, {.threads = 1});
    const TracedCell cell =
        resolve_traced_cell(player.world(), column, format_cell(Type::id, owner));
    CellValues reconstructed = values_of(player.world(), cell);
    trace_cell_changes(player, cell, 400, [&](const TracedChange& change) {
      reconstructed.erase(change.row);
      if (change.after) reconstructed[change.row] = *change.after;
    });
    BOOST_TEST((reconstructed == expected), name);
  }
}

BOOST_FIXTURE_TEST_CASE(rerecording_preserves_the_watched_flag, TemporaryDirectory) {
  const Catalog updated{
      {{"ledger", "", [](Game& game) { Ledger{.rules_version = 2}.define_game(game); }}}};
  for (const bool is_watched : {false, true}) {
    World world(Ledger().create_rules(), 1, {.threads = 1});
    MemorySink sink;
    Recorder recorder(sink, world, {.new_game = true, .watched = is_watched});
    recorder.step();
    recorder.finish();
    BOOST_REQUIRE(
        rerecord_commands(Recording(memory_source(sink.bytes)), updated, get_path("new.mkr"))
            .is_written);
    BOOST_TEST(Recording(get_path("new.mkr")).is_watched() == is_watched);
  }
}

BOOST_AUTO_TEST_CASE(a_player_throws_after_a_failed_seek_until_the_next_seek) {
  RecordedGame recorded = record_game(Ledger().create_rules(), 10, 4);
  recorded.bytes[static_cast<std::size_t>(recorded.end_offsets[4]) - 40] ^= std::byte{1};
  Player player(recorded.open_recording(), recorded.rules);
  BOOST_TEST(contains(catch_error_message(ErrorKind::damaged, [&] { player.seek(5); }),
                      "keyframe at step 4"));
  BOOST_TEST(player.get_next_step() == nullptr);
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage, [&] { player.step(); }), "last seek failed"));
  BOOST_CHECK_THROW(player.get_current_step(), Error);
  BOOST_CHECK_THROW(player.check_invariants(), Error);
  BOOST_TEST((!player.seek(3)));
  BOOST_TEST(player.world().fingerprint() == recorded.fingerprints[3]);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace player_test
