// Recording across rewinds and repairs, and joining recordings.

#include <mka/replay/cut.hpp>
#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/join.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/replay/segments.hpp>
#include <mka/state/snapshot.hpp>
#include <random>

#include "replay/recorded.hpp"

namespace mka::test::restore_test {
namespace {

/// Returns a copy of `state` with 1,000 added to the first account's balance.
Snapshot add_to_first_balance(const StateView& state) {
  Snapshot copy(state);
  const ColumnRef balance = copy.schema().column_named("accounts", "balance");
  copy.set(balance, 0, copy.get(balance, 0) + 1'000);
  return copy;
}

struct RestoreFixture : TemporaryDirectory {
  std::shared_ptr<const Rules> rules = Ledger().create_rules();
  World world{rules, 1, {.threads = 1}};
  Workers workers{1};
  /// The model of the active branch: each state's fingerprint and each step's command count.
  std::vector<std::uint64_t> fingerprints = {world.fingerprint()};
  std::vector<std::size_t> command_counts = {};

  /// Runs random steps and rewinds, and also state replacements if `allows_repairs`.
  template <class AnyRecorder>
  void run_random_operations(AnyRecorder& recorder, std::uint32_t seed, int operation_count,
                             bool allows_repairs) {
    std::mt19937 random(seed);
    Rewinder rewinder(world, {.steps = 12});
    for (int iteration = 0; iteration < operation_count; ++iteration) {
      const std::uint64_t kind = random() % 12;
      const std::uint64_t max_distance = world.clock().step - rewinder.first_step();
      const std::uint64_t target_step =
          world.clock().step - random() % (max_distance / (1 + random() % 3) + 1);
      if (kind < 2) {
        rewinder.rewind_to(target_step);
      } else if (kind == 2 && allows_repairs && target_step > 0) {
        world.restore(add_to_first_balance(*rewinder.at(target_step)));
      } else {
        const std::vector<Command> deposits(random() % 3, make_deposit(1, iteration));
        command_counts.resize(static_cast<std::size_t>(world.clock().step));
        command_counts.push_back(deposits.size());
        recorder.step(deposits);
      }
      rewinder.keep();
      fingerprints.resize(static_cast<std::size_t>(world.clock().step));
      command_counts.resize(fingerprints.size());
      fingerprints.push_back(world.fingerprint());
    }
  }

  void expect_active_branch(const Recording& recording) const {
    BOOST_TEST_REQUIRE(!recording.find_corruption());
    std::uint64_t count = 0;
    for (std::uint64_t step = recording.get_first_step(); step <= recording.get_last_step();
         ++step) {
      const auto index = static_cast<std::size_t>(step);
      BOOST_TEST_REQUIRE(recording.get_fingerprint(step) == fingerprints.at(index),
                         "step " << step);
      if (step > recording.get_first_step()) count += command_counts[index - 1];
    }
    BOOST_TEST(recording.get_command_count() == count);
    const Verification result = verify_recording(recording, rules);
    BOOST_TEST_REQUIRE(result.passed(), (result.error ? result.error->what() : "it diverged"));
    BOOST_TEST(result.fingerprint ==
               fingerprints[static_cast<std::size_t>(recording.get_last_step())]);
  }

  Recording record_session(const StateView& start, std::uint64_t steps) const {
    World loaded(rules, start);
    return record_game(loaded, steps, 4).open_recording();
  }
  Snapshot replay_to_snapshot(const Recording& recording, std::uint64_t step) const {
    Player player(recording, rules);
    player.seek(step);
    return Snapshot(player.world());
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(restores, RestoreFixture)

BOOST_AUTO_TEST_CASE(every_reader_sees_only_the_active_branch) {
  Recorder recorder(get_path("game.mkr"), world, {.keyframe_interval = 3});
  run_random_operations(recorder, 1, 300, true);
  recorder.finish();
  const Recording recording(get_path("game.mkr"));
  BOOST_TEST(recording.get_last_step() == world.clock().step);
  BOOST_TEST(recording.get_rewind_stats().rewind_count > 20U);
  BOOST_TEST(recording.get_rewind_stats().restart_count == 0U);
  BOOST_TEST(std::ranges::count(recording.get_keyframes(), true, &Keyframe::is_replacement) > 2);
  expect_active_branch(recording);
  BOOST_TEST(check_recording(real_file_system().open(get_path("game.mkr")), workers).cause == "");

  Player player(recording, rules);
  for (std::uint64_t step = recording.get_last_step(); step > 0; --step) {
    BOOST_REQUIRE(!player.seek(step));
    BOOST_TEST(player.world().fingerprint() == fingerprints[static_cast<std::size_t>(step)]);
  }

  write_cut(recording, {}, get_path("cut.mkr"), {.range = {0, recording.get_last_step() - 1}});
  expect_active_branch(Recording(get_path("cut.mkr")));
  BOOST_TEST(Recording(get_path("cut.mkr")).get_rewind_stats().discarded_step_count == 0U);

  const SalvagedRecording salvaged = salvage_recording(
      real_file_system().open(get_path("game.mkr")), get_path("salvaged.mkr"), workers);
  BOOST_TEST_REQUIRE(salvaged.outputs.size() == 1U);
  BOOST_TEST(salvaged.losses.empty());
  BOOST_TEST(Recording(get_path("salvaged.mkr")).get_last_step() == recording.get_last_step());
  expect_active_branch(Recording(get_path("salvaged.mkr")));
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::usage,
                          [&] { rerecord_commands(recording, {}, get_path("again.mkr")); }),
      "was replaced at step"));
}

BOOST_AUTO_TEST_CASE(a_rewind_takes_36_bytes_and_preserves_the_keyframe_schedule) {
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 5});
  const auto start = world.keep();
  for (int step = 0; step < 12; ++step) recorder.step();
  const std::uint64_t before = recorder.get_bytes_written();
  world.restore(*start);
  recorder.catch_up();
  BOOST_TEST(recorder.get_bytes_written() == before + 36);
  run_random_operations(recorder, 2, 100, false);
  recorder.finish();
  const Recording recording(memory_source(sink.bytes));
  expect_active_branch(recording);
  BOOST_TEST(recording.get_keyframes().size() == recording.get_last_step() / 5 + 1);
}

BOOST_AUTO_TEST_CASE(a_redo_appends_the_discarded_steps_again) {
  std::filesystem::create_directory(get_path("flight"));
  const auto undo_and_redo = [&](auto& recorder) {
    std::vector checkpoints{world.keep()};
    std::mt19937 random(1);
    for (int iteration = 0; iteration < 200; ++iteration) {
      if (random() % 4 == 0) world.restore(*checkpoints[random() % checkpoints.size()]);
      recorder.step(std::array{make_deposit(random() % 4, random() % 100)});
      checkpoints.push_back(world.keep());
    }
  };
  const auto expect_single_segment = [&](const Path& file, std::uint64_t first) {
    const Recording recording(file);
    BOOST_TEST(recording.get_first_step() == first);
    BOOST_TEST(recording.get_rewind_stats().restart_count == 0U);
    BOOST_TEST(std::ranges::count(recording.get_keyframes(), true, &Keyframe::is_replacement) == 0);
    const Verification result = verify_recording(recording, rules);
    BOOST_TEST(result.passed());
    BOOST_TEST(result.fingerprint == world.fingerprint());
  };
  Recorder recorder(get_path("game.mkr"), world, {.keyframe_interval = 4});
  undo_and_redo(recorder);
  recorder.finish();
  expect_single_segment(get_path("game.mkr"), 0);

  const std::uint64_t start = world.clock().step;
  FlightRecorder flight(world, {.folder = get_path("flight")});
  undo_and_redo(flight);
  flight.write(get_path("report.mkr"));
  expect_single_segment(get_path("report.mkr"), start);
}

BOOST_AUTO_TEST_CASE(steps_that_survive_truncation_or_corruption_replay) {
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 4});
  run_random_operations(recorder, 3, 50, true);
  recorder.finish();
  const Recording intact(memory_source(sink.bytes));
  BOOST_TEST(intact.get_rewind_stats().rewind_count > 2U);
  BOOST_TEST(std::ranges::count(intact.get_keyframes(), true, &Keyframe::is_replacement) > 0);
  const auto start_end = static_cast<std::size_t>(20 + intact.get_keyframes()[0].bytes);
  for (std::size_t offset = start_end; offset + 1 < sink.bytes.size(); ++offset) {
    // Corrupt the first byte of each frame header and the first byte after the header.
    if (sink.bytes[offset] != std::byte{0xF5} || sink.bytes[offset + 1] != std::byte{'M'}) continue;
    for (const std::size_t corrupt_offset :
         {offset, std::min(offset + 28, sink.bytes.size() - 1)}) {
      Bytes bytes = sink.bytes;
      bytes[corrupt_offset] ^= std::byte{1};
      const TemporaryDirectory directory;
      for (const auto& output :
           salvage_recording(memory_source(bytes), directory.get_path("out.mkr"), workers)
               .outputs) {
        BOOST_TEST_REQUIRE(verify_recording(Recording(output.path), rules).passed(),
                           "byte " << corrupt_offset);
      }
      bytes.resize(corrupt_offset);
      BOOST_TEST_REQUIRE(verify_recording(Recording(memory_source(bytes)), rules).passed(),
                         "cut at " << corrupt_offset);
    }
  }
}

BOOST_AUTO_TEST_CASE(each_segment_of_a_watched_recording_is_watched) {
  World host(rules, 1);
  MemorySink sink;
  Recorder recorder(sink, world, {.watched = true});
  for (const std::uint64_t step : {10U, 20U}) {
    recorder.step();
    while (host.clock().step < step) host.step();
    world.restore(host);
  }
  recorder.step();
  recorder.finish();
  const auto segments = split_into_segments(memory_source(sink.bytes));
  BOOST_TEST_REQUIRE(segments.size() == 3U);
  for (const RecordingSegment& segment : segments)
    BOOST_TEST(Recording(segment.source).is_watched());
}

BOOST_AUTO_TEST_CASE(restoring_a_state_outside_the_recording_starts_a_segment) {
  World host(rules, 1);
  while (host.clock().step < 30) host.step();
  Recorder recorder(get_path("game.mkr"), world, {.new_game = true});
  for (int step = 0; step < 5; ++step) recorder.step();
  world.restore(host);
  for (int step = 0; step < 3; ++step) recorder.step();
  recorder.finish();
  const Recording recording(get_path("game.mkr"));
  BOOST_TEST(recording.get_first_step() == 30U);
  BOOST_TEST(recording.get_last_step() == 33U);
  BOOST_TEST(recording.get_rewind_stats().restart_count == 1U);
  BOOST_TEST(!recording.starts_new_game());
  BOOST_TEST(verify_recording(recording, rules).passed());
  const auto outputs =
      salvage_recording(real_file_system().open(get_path("game.mkr")), get_path("out.mkr"), workers)
          .outputs;
  BOOST_TEST_REQUIRE(outputs.size() == 2U);
  BOOST_TEST((outputs[0].range == StepRange{0, 5}));
}

BOOST_AUTO_TEST_CASE(a_flight_recorder_handles_restores_across_its_files) {
  std::filesystem::create_directory(get_path("flight"));
  FlightRecorder flight(world, {.folder = get_path("flight"), .steps = 5});
  std::uint64_t max_step_count = 0;
  for (std::uint32_t seed = 1; seed <= 30; ++seed) {
    run_random_operations(flight, seed, 14, seed % 2 == 0);
    const StepRange range = flight.write(get_path("report.mkr"));
    BOOST_TEST(range.to == world.clock().step);
    expect_active_branch(Recording(get_path("report.mkr")));
    max_step_count = std::max(max_step_count, range.get_step_count());
  }
  BOOST_TEST(max_step_count > 7U);
}

BOOST_AUTO_TEST_CASE(sessions_are_joined_at_their_load_steps) {
  const Recording first = record_session(world, 10);
  const Recording superseded = record_session(replay_to_snapshot(first, 10), 5);
  const Recording second = record_session(replay_to_snapshot(first, 7), 9);
  const Recording third = record_session(replay_to_snapshot(second, 16), 4);
  const JoinResult joined =
      join_recordings(std::array{first, superseded, second, third}, get_path("all.mkr"));
  BOOST_TEST((joined.range == StepRange{0, 20}));
  BOOST_TEST(joined.is_finished);
  BOOST_TEST(joined.sessions[0].omitted_step_count == 3U);
  BOOST_TEST(joined.sessions[1].omitted_step_count == 5U);
  const Verification result = verify_recording(Recording(get_path("all.mkr")), rules);
  BOOST_TEST(result.passed());
  BOOST_TEST(result.fingerprint == third.get_fingerprint(20));

  const auto catch_rejection = [&](ErrorKind kind, const Recording& next) {
    return catch_error_message(
        kind, [&] { join_recordings(std::array{first, next}, get_path("no.mkr")); });
  };
  const Recording edited = record_session(add_to_first_balance(replay_to_snapshot(first, 8)), 3);
  BOOST_TEST(contains(catch_rejection(ErrorKind::incompatible, edited), "start state differs"));
  BOOST_TEST(contains(catch_rejection(ErrorKind::usage, third), "starts at step 16"));
  BOOST_TEST(
      contains(catch_rejection(ErrorKind::incompatible, record_game(rules, 3, 0).open_recording()),
               "campaign"));
  BOOST_TEST(
      contains(catch_rejection(
                   ErrorKind::incompatible,
                   record_game(Ledger{.rules_version = 2}.create_rules(), 3, 0).open_recording()),
               "rules version"));
  BOOST_TEST(!exists(get_path("no.mkr")));

  join_recordings(std::array{first, edited}, get_path("edited.mkr"), {.allow_changes = true});
  const Recording with_edit(get_path("edited.mkr"));
  BOOST_TEST(with_edit.is_replaced(8));
  BOOST_TEST((verify_recording(with_edit, rules).passed()));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::restore_test
