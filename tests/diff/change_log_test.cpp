// The oracle of these tests is a copy of the running game's state after each step.

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/internal/replay/cell_tracer.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/join.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/rewind.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "temporary_directory.hpp"

namespace mka::test::change_log_test {
namespace {

struct Bee {
  std::uint32_t id = 0;
  std::int32_t x = 0;
  std::uint8_t timer = 0;
  std::string name = {};
  std::vector<std::int16_t> path = {};
};
struct Spark {
  std::uint64_t energy = 0;
};
struct Tile {
  std::uint32_t height = 0;
};
struct Hive {
  std::vector<Bee> bees;
  std::vector<Spark> sparks;
  std::vector<Tile> tiles;
  std::uint64_t random_state = 0;
  std::uint32_t next_id = 1;
  std::uint32_t tick = 0;

  std::uint32_t draw_number() {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>(random_state >> 32);
  }
};

void describe(Describe<Hive>& state) {
  state.value("random_state", &Hive::random_state)
      .value("next_id", &Hive::next_id)
      .value("tick", &Hive::tick);
  state.table("bees", &Hive::bees, key("id", &Bee::id))
      .field("x", &Bee::x)
      .field("timer", &Bee::timer)
      .field("name", &Bee::name)
      .field("path", &Bee::path);
  state.table("sparks", &Hive::sparks).field("energy", &Spark::energy);
  state.table("tiles", &Hive::tiles).field("height", &Tile::height);
}

struct HiveOptions {
  /// The ticks that randomize every tile, which no default budget pays for.
  std::set<std::uint32_t> noisy_ticks = {};
  /// Called at the end of each part, with its name.
  std::function<void(Hive&, std::string_view part)> inject_fault = [](Hive&, std::string_view) {};
};

void move_bees(Hive& hive) {
  for (Bee& bee : hive.bees) {
    bee.timer = static_cast<std::uint8_t>(bee.timer == 0 ? hive.draw_number() % 9 : bee.timer - 1U);
    if (bee.timer != 0) continue;
    bee.x += static_cast<std::int32_t>(hive.draw_number() % 2'001) - 1'000;
    if (bee.id % 8 == 0) bee.path.push_back(static_cast<std::int16_t>(hive.draw_number()));
    if (bee.path.size() > 3) bee.path.clear();
  }
  hive.tiles[hive.draw_number() % hive.tiles.size()].height += 1;
}

void spawn_bees(Hive& hive) {
  const auto draw_position = [&](auto& items) {
    return items.begin() + static_cast<std::ptrdiff_t>(hive.draw_number() % items.size());
  };
  const std::uint32_t choice = hive.draw_number() % 8;
  if (choice == 0) hive.bees.erase(draw_position(hive.bees));
  if (choice == 1)
    hive.bees.insert(draw_position(hive.bees), {.id = hive.next_id++, .name = "new"});
  if (choice == 2) std::iter_swap(hive.bees.begin(), draw_position(hive.bees));
  if (choice == 3) draw_position(hive.bees)->name = std::string(hive.tick % 5, 'b');
  if (choice == 4) hive.sparks.push_back({hive.random_state});
  if (choice == 5 && !hive.sparks.empty()) hive.sparks.erase(draw_position(hive.sparks));
}

Catalog create_hive_catalog(const HiveOptions& options = {}) {
  GameSource source;
  source.define = [options](const GameRequest& request) {
    Attach<Hive> game(request.name, request.settings);
    game.start([](std::uint64_t seed) {
      Hive hive{{}, {}, std::vector<Tile>(20'000), seed};
      while (hive.next_id <= 60) hive.bees.push_back({.id = hive.next_id++});
      return hive;
    });
    game.step([options](Hive& hive) {
      ++hive.tick;
      move_bees(hive);
      options.inject_fault(hive, "move");
      end_part("move");
      spawn_bees(hive);
      if (options.noisy_ticks.contains(hive.tick)) {
        for (Tile& tile : hive.tiles) tile.height = hive.draw_number();
      }
      options.inject_fault(hive, "spawn");
      end_part("spawn");
    });
    game.restorable();
    return std::move(game).finish();
  };
  return {{{"hive", "", source}}};
}

/// A running game, and its state after each step of the active branch.
struct HiveRun {
  explicit HiveRun(const HiveOptions& options = {}, std::uint64_t seed = 1)
      : simulation(create_hive_catalog(options).define("hive")->create(seed, {.threads = 1})) {
    store_state();
  }

  void store_state() { states[simulation->clock().step] = simulation->keep(); }
  template <class AnyRecorder>
  void record_steps(AnyRecorder& recorder, std::uint64_t step_count) {
    for (std::uint64_t count = 0; count < step_count; ++count) {
      recorder.step();
      store_state();
    }
  }
  Recording create_recording(std::uint64_t step_count, const RecorderOptions& options = {}) {
    MemorySink sink;
    Recorder recorder(sink, *simulation, options);
    record_steps(recorder, step_count);
    recorder.finish();
    return Recording(memory_source(std::move(sink.bytes)));
  }

  std::unique_ptr<Simulation> simulation;
  std::map<std::uint64_t, std::shared_ptr<const KeptState>> states;
};

Bytes copy_column_bytes(const StateView& state, ColumnRef column) {
  Bytes bytes(state.rows(column.table) * get_cell_width(state.schema()[column].type));
  copy_cells(state, column, {0, state.rows(column.table)}, bytes.data());
  return bytes;
}

/// Checks every step of `recording` against `run`, and returns the steps that lack a column.
std::set<std::uint64_t> check_history(const Recording& recording, const HiveRun& run) {
  std::set<std::uint64_t> incomplete_steps;
  RecordedHistory history(recording);
  for (std::uint64_t step = recording.get_first_step(); step <= recording.get_last_step(); ++step) {
    const LoggedState& state = history.seek(step);
    if (!state.has_verified_cells()) incomplete_steps.insert(step);
    for (const ColumnRef column : list_column_refs(state.schema())) {
      if (!state.has_cells(column)) continue;
      BOOST_TEST_REQUIRE(
          (copy_column_bytes(state, column) == copy_column_bytes(*run.states.at(step), column)),
          state.schema().format_column_name(column) << " differs at step " << step);
    }
  }
  return incomplete_steps;
}

ColumnRef get_height_column(const Recording& recording) {
  return recording.get_schema().column_named("tiles", "height");
}

/// At tick 12, each part changes bees that the other does not.
void inject_two_faults(Hive& hive, std::string_view part) {
  if (hive.tick != 12) return;
  for (Bee& bee : hive.bees) {
    if (part == "move" ? bee.id > 10 && bee.id <= 30 : bee.id <= 3) bee.x += 7;
  }
}

void inject_tile_fault(Hive& hive, std::string_view part) {
  for (std::size_t row = 100; row < 200 && hive.tick == 12 && part == "spawn"; ++row)
    hive.tiles[row].height ^= 5;
}

/// Checks that the first column of `desync` lists exactly the cells in which `runs` differ.
void check_all_cells(const Desync& desync, std::array<const HiveRun*, 2> runs,
                     const std::function<std::string(const DifferingCell&)>& get_expected_writer) {
  const DifferingColumn& column = desync.columns.at(0);
  std::array<std::vector<std::uint64_t>, 2> cells;
  for (const std::size_t run : {0U, 1U}) {
    const StateView& state = *runs[run]->states.at(desync.step);
    cells[run] = read_cells(state, column.column_ref, {0, state.rows(column.column_ref.table)});
  }
  std::set<std::size_t> expected_rows;
  for (std::size_t row = 0; row < cells[0].size(); ++row) {
    if (cells[0][row] != cells[1][row]) expected_rows.insert(row);
  }
  BOOST_TEST(expected_rows.size() > 8U);
  BOOST_TEST(column.cell_count == expected_rows.size());
  for (const DifferingCell& cell : column.cells) {
    BOOST_TEST(expected_rows.erase(cell.row) == 1U);
    BOOST_TEST(cell.values[0].value().raw == cells[0][cell.row]);
    BOOST_TEST(cell.values[1].value().raw == cells[1][cell.row]);
    BOOST_TEST(cell.writer.value().name == get_expected_writer(cell));
  }
  BOOST_TEST(expected_rows.empty());
}

Desync diff_pair(const Recording& first, const Recording& second) {
  return diff_recordings(std::vector{first, second}).desync.value();
}

BOOST_AUTO_TEST_SUITE(change_log)

BOOST_AUTO_TEST_CASE(every_state_is_reconstructed_without_the_game) {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    HiveRun run({}, seed);
    const Recording recording = run.create_recording(60, {.keyframe_interval = 25});
    BOOST_TEST(check_history(recording, run).empty());
    BOOST_TEST(find_history_gaps(recording, {0, 60}).empty());
  }
}

BOOST_AUTO_TEST_CASE(the_log_replaces_larger_diagnostics) {
  const Recording logged = HiveRun().create_recording(60);
  const Recording unlogged = HiveRun().create_recording(60, {.history_budget = 0});
  BOOST_TEST(logged.get_file_bytes() < unlogged.get_file_bytes());
  BOOST_TEST(!has_complete_history(unlogged, {0, 60}));
}

BOOST_AUTO_TEST_CASE(an_expanded_step_has_the_diagnostics_of_a_recording_without_a_log) {
  RecordedHistory history(HiveRun().create_recording(30));
  history.seek(0);
  StepReader reader(HiveRun().create_recording(30, {.history_budget = 0}));
  for (RecordedStep expected; reader.read_next(expected);) {
    history.advance({}, true);
    const StepDigest& expanded = history.get_last_step().digest;
    BOOST_TEST(
        std::ranges::is_permutation(expanded.changes.entries, expected.digest.changes.entries));
    BOOST_TEST_REQUIRE(expanded.columns.size() == expected.digest.columns.size());
    for (const StepDigest::Column& column : expected.digest.columns) {
      const StepDigest::Column& actual = *expanded.find(column.column);
      BOOST_TEST((actual.digest == column.digest));
      BOOST_TEST(
          std::ranges::equal(expanded.get_chunks(actual), expected.digest.get_chunks(column)));
      const auto truncate_hash = [&](StepDigest::Bucket bucket) {
        bucket.change.hash = get_low_bits(bucket.change.hash, column.check_bit_count);
        return bucket;
      };
      BOOST_TEST(std::ranges::equal(expanded.get_buckets(actual),
                                    expected.digest.get_buckets(column), {}, truncate_hash));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_column_that_exceeds_the_budget_is_missing_until_the_next_keyframe) {
  HiveRun run({.noisy_ticks = {7}});
  const Recording recording = run.create_recording(14, {.keyframe_interval = 10});
  BOOST_TEST((check_history(recording, run) == std::set<std::uint64_t>{7, 8, 9}));
  const std::vector<HistoryGap> gaps = find_history_gaps(recording, {0, 14});
  BOOST_TEST(format_history_gaps(recording.get_schema(), gaps) == "tiles.height in step 7");
  RecordedStates states(recording, {});
  BOOST_CHECK_EXCEPTION(states.at(8), Error, [](const Error& error) {
    return error.cause().contains("tiles.height in step 7");
  });
  BOOST_CHECK_NO_THROW(
      states.at(8, {}, std::array{recording.get_schema().column_named("bees", "x")}));
}

BOOST_AUTO_TEST_CASE(a_raised_budget_logs_a_large_step) {
  HiveRun run({.noisy_ticks = {7}});
  BOOST_TEST(check_history(run.create_recording(9, {.history_budget = 100}), run).empty());
}

BOOST_AUTO_TEST_CASE(a_file_stays_within_its_budget) {
  HiveOptions options;
  options.inject_fault = [](Hive& hive, std::string_view /*part*/) {
    for (std::size_t row = 0; row < 500; ++row) hive.tiles[row].height = hive.draw_number();
  };
  const std::uint64_t unlogged_bytes =
      HiveRun(options).create_recording(40, {.history_budget = 0}).get_file_bytes();
  for (const std::uint32_t budget : {1U, 2U, 4U}) {
    HiveRun run(options);
    const Recording recording = run.create_recording(40, {.history_budget = budget});
    BOOST_TEST(recording.get_file_bytes() <= budget * unlogged_bytes);
    BOOST_TEST(check_history(recording, run).contains(40));
    BOOST_TEST(find_history_gaps(recording, {0, 40}).size() == 1U);
  }
}

BOOST_AUTO_TEST_CASE(history_survives_rewinds_redos_and_replacements) {
  for (std::uint32_t seed = 1; seed <= 4; ++seed) {
    HiveRun run({.noisy_ticks = seed % 2 == 0 ? std::set{9U} : std::set<std::uint32_t>()}, seed);
    MemorySink sink;
    Recorder recorder(sink, *run.simulation, {.keyframe_interval = 6});
    std::minstd_rand random(seed);
    for (int round = 0; round < 10; ++round) {
      run.record_steps(recorder, 3 + random() % 4);
      const std::uint64_t last = run.simulation->clock().step;
      run.simulation->restore(*run.states.at(last - 1 - random() % 2));
      if (round % 3 == 1) {
        recorder.catch_up();
        run.simulation->restore(*run.states.at(last));
      } else if (round == 5) {
        state_of<Hive>(*run.simulation).bees[0].name = "replaced";
        run.store_state();
      }
      recorder.catch_up();
    }
    recorder.finish();
    const Recording recording(memory_source(std::move(sink.bytes)));
    BOOST_TEST(recording.get_rewind_stats().rewind_count > 0U);
    BOOST_TEST(check_history(recording, run).empty() == (seed % 2 != 0));
    RecordedHistory history(recording);
    for (std::uint64_t step = 0; step <= recording.get_last_step(); ++step)
      BOOST_TEST(history.seek(step).has_hash(get_height_column(recording)));
  }
}

BOOST_AUTO_TEST_CASE(cut_join_and_salvage_retain_the_history) {
  const TemporaryDirectory directory;
  HiveRun run;
  const Recording recording = run.create_recording(40, {.keyframe_interval = 30});
  const auto create_cut = [&](const std::string& name, StepRange range) {
    write_cut(recording, {}, directory.get_path(name), {.range = range});
    return Recording(directory.get_path(name));
  };
  const std::vector cuts{create_cut("a.mkr", {3, 17}), create_cut("b.mkr", {11, 40})};
  BOOST_TEST(check_history(cuts[1], run).empty());
  RecordedStep first_step;
  StepReader(cuts[1]).read_next(first_step);
  BOOST_TEST(std::ranges::contains(first_step.digest.writer_names, "part move"));
  join_recordings(cuts, directory.get_path("joined.mkr"));
  BOOST_TEST(check_history(Recording(directory.get_path("joined.mkr")), run).empty());

  Bytes buffer;
  const SourcePtr& source = recording.get_source();
  const ByteSpan intact = source->read(0, static_cast<std::size_t>(source->size()), buffer);
  Bytes corrupt(intact.begin(), intact.end());
  corrupt[static_cast<std::size_t>(recording.get_keyframes()[0].bytes) + 1'500] ^= std::byte{1};
  Workers workers(1);
  const auto outputs =
      salvage_recording(memory_source(corrupt), directory.get_path("out.mkr"), workers).outputs;
  BOOST_TEST(outputs.size() == 2U);
  for (const auto& output : outputs) BOOST_TEST(check_history(Recording(output.path), run).empty());
}

BOOST_AUTO_TEST_CASE(a_flight_report_has_the_history) {
  const TemporaryDirectory directory;
  HiveRun run;
  FlightRecorder recorder(*run.simulation, {.folder = directory.get_path(""), .steps = 10});
  run.record_steps(recorder, 35);
  recorder.write(directory.get_path("report.mkr"));
  BOOST_TEST(check_history(Recording(directory.get_path("report.mkr")), run).empty());
}

BOOST_AUTO_TEST_CASE(a_log_that_does_not_give_the_fingerprint_is_rejected) {
  HiveRun run;
  RecordedStep step;
  StepReader(run.create_recording(1)).read_next(step);
  RecordedStep other;
  StepReader(HiveRun({}, 2).create_recording(1)).read_next(other);
  step.digest.change_log = other.digest.change_log;
  LoggedState state(*run.states.at(0), run.states.at(0)->digest());
  BOOST_CHECK_EXCEPTION(state.apply_step(step), Error,
                        [](const Error& error) { return error.kind() == ErrorKind::damaged; });
}

BOOST_AUTO_TEST_CASE(diff_and_bisect_give_every_cell_with_the_part_that_wrote_it) {
  HiveRun reference;
  HiveRun faulty({.inject_fault = inject_two_faults});
  const Recording recording = faulty.create_recording(14);
  const auto get_writer = [&](const DifferingCell& cell) -> std::string {
    const StateView& state = *faulty.states.at(12);
    return read_cell(state, state.schema().column_named("bees", "id"), cell.row) <= 3 ? "spawn"
                                                                                      : "move";
  };
  const Desync diffed = diff_pair(recording, reference.create_recording(14));
  const Desync bisected =
      bisect(recording, create_hive_catalog(), {.world = {.threads = 1}}).value();
  for (const Desync* desync : {&diffed, &bisected}) {
    check_all_cells(*desync, {&faulty, &reference}, get_writer);
    BOOST_TEST(desync->divergence_source.value().routine.value().name == "move");
    BOOST_TEST(desync->columns[0].cells[0].writer.value().name == "move");
  }
}

BOOST_AUTO_TEST_CASE(a_part_that_only_moves_the_differing_row_is_not_a_later_writer) {
  const auto create_options = [](bool is_faulty, std::string_view faulty_part) {
    return HiveOptions{.inject_fault = [=](Hive& hive, std::string_view part) {
      if (hive.tick != 3) return;
      if (is_faulty && part == "move") hive.bees[30].x += 7;
      if (is_faulty && part == faulty_part) hive.bees[40].x += 7;
      if (part == "spawn") hive.bees.erase(hive.bees.begin());
    }};
  };
  const HiveOptions reference = create_options(false, "");
  for (const std::string_view faulty_part : {"move", "spawn"}) {
    const Recording recording = HiveRun(create_options(true, faulty_part)).create_recording(3);
    for (const Desync& desync :
         {diff_pair(recording, HiveRun(reference).create_recording(3)),
          bisect(recording, create_hive_catalog(reference), {.world = {.threads = 1}}).value()}) {
      BOOST_TEST(desync.divergence_source.value().routine.value().name == "move");
      BOOST_TEST(desync.columns.at(0).cells.at(1).writer.value().name == faulty_part);
      BOOST_TEST(desync.has_later_writers == (faulty_part == "spawn"));
      BOOST_TEST(!desync.has_note(NoteKind::later_writers));
    }
  }
}

BOOST_AUTO_TEST_CASE(diff_reads_unlogged_cells_from_the_keyframes_of_the_divergent_step) {
  for (const std::uint32_t budget : {0U, 2U}) {
    const RecorderOptions options{.keyframe_interval = 12, .history_budget = budget};
    const Recording faulty = HiveRun({.noisy_ticks = {12}, .inject_fault = inject_tile_fault})
                                 .create_recording(12, options);
    BOOST_TEST(!find_history_gaps(faulty, {11, 12}).empty());
    const Desync desync =
        diff_pair(faulty, HiveRun({.noisy_ticks = {12}}).create_recording(12, options));
    BOOST_TEST(desync.columns.at(0).cell_count == 100U);
    BOOST_TEST(desync.columns[0].cells.at(0).row == 100U);
    BOOST_TEST(desync.divergence_source.value().routine.value().name == "spawn");
    BOOST_TEST(!desync.has_note(NoteKind::missing_changes));
  }
}

BOOST_AUTO_TEST_CASE(the_error_at_a_gap_names_the_steps_that_can_be_traced) {
  const Recording recording =
      HiveRun({.noisy_ticks = {7}}).create_recording(12, {.keyframe_interval = 5});
  const auto trace_range = [&](StepRange range) {
    RecordedStates states(recording, {});
    const ColumnRef column = get_height_column(recording);
    CellTracer(states, range, [&](const Schema& /*schema*/) {
      return column;
    }).trace_to({column, {3}}, range.to, [](const TracedChange& /*change*/) {});
  };
  BOOST_CHECK_EXCEPTION(trace_range({5, 10}), Error, [](const Error& error) {
    return std::string_view(error.what())
        .contains("Use steps 5 to 6, or start at the keyframe of step 10");
  });
  BOOST_CHECK_NO_THROW(trace_range({5, 6}));
  BOOST_CHECK_NO_THROW(trace_range({10, 12}));
}

BOOST_AUTO_TEST_CASE(diff_names_the_part_that_removed_a_row) {
  HiveOptions options;
  options.inject_fault = [](Hive& hive, std::string_view part) {
    if (hive.tick == 5 && part == "spawn") hive.bees.erase(hive.bees.begin() + 20);
  };
  const Desync desync =
      diff_pair(HiveRun().create_recording(5), HiveRun(options).create_recording(5));
  const DifferingCell& cell = desync.columns.at(0).cells.at(0);
  BOOST_TEST(cell.row == 20U);
  BOOST_TEST(!cell.values[1].has_value());
  BOOST_TEST(cell.writer.value().name == "spawn");
}

BOOST_AUTO_TEST_CASE(diff_follows_removed_rows_through_reordering_splices) {
  const auto record_with = [](bool is_faulty) {
    HiveOptions options;
    options.inject_fault = [is_faulty](Hive& hive, std::string_view part) {
      if (hive.tick != 1) return;
      const std::uint32_t remainder = part == "move" ? 0 : 1;
      std::erase_if(hive.bees,
                    [&](const Bee& bee) { return is_faulty && bee.id % 5 == remainder; });
      std::ranges::rotate(hive.bees, std::ranges::find(hive.bees, 33 - 10 * remainder, &Bee::id));
    };
    return HiveRun(options).create_recording(1, {.history_budget = 100});
  };
  const Desync desync = diff_pair(record_with(false), record_with(true));
  const auto ids = std::ranges::find(desync.columns, "bees.id", &DifferingColumn::get_name);
  BOOST_TEST_REQUIRE((ids != desync.columns.end()));
  BOOST_TEST(ids->cells.size() == 24U);
  for (const DifferingCell& cell : ids->cells) {
    const bool is_removed_by_move = cell.values[0].value().raw % 5 == 0;
    BOOST_TEST(cell.writer.value().name == (is_removed_by_move ? "move" : "spawn"));
  }
}

BOOST_AUTO_TEST_CASE(a_step_after_a_gap_still_gives_every_cell) {
  HiveRun reference({.noisy_ticks = {4}});
  HiveRun faulty({.noisy_ticks = {4}, .inject_fault = inject_tile_fault});
  const Recording recording = faulty.create_recording(12);
  BOOST_TEST(!has_complete_history(recording, {12, 12}));
  const auto get_writer = [](const DifferingCell& /*cell*/) -> std::string { return "spawn"; };
  check_all_cells(diff_pair(recording, reference.create_recording(12)), {&faulty, &reference},
                  get_writer);
  check_all_cells(
      bisect(recording, create_hive_catalog({.noisy_ticks = {4}}), {.world = {.threads = 1}})
          .value(),
      {&faulty, &reference}, get_writer);
}

BOOST_AUTO_TEST_CASE(a_column_is_not_compared_after_a_cut_omits_the_keyframe_that_ended_its_gap) {
  const TemporaryDirectory directory;
  const auto create_cut = [&](const std::string& name, HiveOptions options) {
    options.noisy_ticks = {4};
    write_cut(HiveRun(options).create_recording(12, {.keyframe_interval = 8}), {},
              directory.get_path(name), {.range = {0, 12}, .keyframe_interval = 0});
    return Recording(directory.get_path(name));
  };
  const Recording faulty = create_cut("faulty.mkr", {.inject_fault = inject_two_faults});
  const Desync desync = diff_pair(faulty, create_cut("reference.mkr", {}));
  BOOST_TEST(desync.has_note(NoteKind::missing_hashes));
  BOOST_TEST_REQUIRE(desync.columns.size() == 1U);
  BOOST_TEST(desync.columns[0].get_name() == "bees.x");
  const std::array columns{desync.columns[0].column_ref};
  BOOST_TEST(!RecordedHistory(faulty).seek(12).has_verified_cells(columns));
}

BOOST_AUTO_TEST_CASE(diff_gives_the_column_and_part_for_every_pair_of_budgets) {
  const auto record_with = [](bool is_faulty, std::uint32_t budget) {
    HiveOptions options{.noisy_ticks = {12}};
    if (is_faulty) options.inject_fault = inject_tile_fault;
    return HiveRun(options).create_recording(12, {.history_budget = budget});
  };
  std::map<std::uint32_t, Recording> references;
  for (const std::uint32_t budget : {0U, 2U, 100U})
    references.emplace(budget, record_with(false, budget));
  for (const std::uint32_t budget : {0U, 2U, 100U}) {
    const Recording faulty = record_with(true, budget);
    for (const auto& [reference_budget, reference] : references) {
      BOOST_TEST_INFO_SCOPE("budgets " << budget << " and " << reference_budget);
      const Desync desync = diff_pair(faulty, reference);
      BOOST_TEST_REQUIRE(desync.columns.size() == 1U);
      BOOST_TEST(desync.columns[0].get_name() == "tiles.height");
      BOOST_TEST(desync.divergence_source.value().routine.value().name == "spawn");
      const bool is_logged = budget == 100 && reference_budget == 100;
      BOOST_TEST(desync.columns[0].cell_count == (is_logged ? 100U : 0U));
      if (!is_logged) BOOST_TEST(desync.columns[0].estimated_cell_count > 0U);
      if (budget != 0) BOOST_TEST(desync.has_note(NoteKind::missing_changes) == !is_logged);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_trace_of_the_log_equals_a_trace_of_the_replay) {
  const Recording recording = HiveRun().create_recording(40, {.keyframe_interval = 15});
  const auto list_changes = [&](const Catalog& catalog, const char* table, const char* name) {
    RecordedStates states(recording, catalog, {.threads = 1});
    const ColumnRef column = recording.get_schema().column_named(table, name);
    CellTracer tracer(states, {2, 40}, [&](const Schema& /*schema*/) { return column; });
    std::vector<std::string> lines;
    tracer.trace_to({column, {8}}, 40, [&](const TracedChange& change) {
      lines.push_back(std::to_string(change.step) + " " + change.before_text.value_or("-") + " " +
                      change.after_text.value_or("-") + " " + change.writer);
    });
    return lines;
  };
  for (const auto& [table, column] : {std::pair("bees", "timer"), {"bees@path", "value"}}) {
    const std::vector<std::string> expected = list_changes(create_hive_catalog(), table, column);
    BOOST_TEST(expected.size() > 3U);
    BOOST_TEST(list_changes({}, table, column) == expected, boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::change_log_test
