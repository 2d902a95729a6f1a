// Recorders must not destroy the existing recordings at their path.

#include <latch>
#include <mka/replay/flight_recorder.hpp>
#include <set>
#include <thread>

#include "replay/recorded.hpp"
#include "savefmt/faulty_file_system.hpp"

namespace retention_test {

using namespace mka;
using namespace mka::test;

namespace {

struct RetentionFixture : TemporaryDirectory {
  std::vector<Path> list_files() const { return real_file_system().list_files(get_path("")); }

  void record_session(std::uint64_t steps, bool should_finish,
                      FileSystem& file_system = real_file_system()) const {
    World world(Ledger().create_rules(), 1);
    Recorder recorder(get_path("session.mkr"), world, {}, file_system);
    while (world.clock().step < steps) recorder.step();
    if (should_finish) recorder.finish();
  }

  std::set<std::uint64_t> list_last_steps() const {
    std::set<std::uint64_t> found;
    for (const Path& file : list_files()) found.insert(Recording(file).get_last_step());
    return found;
  }

  void run_flight_recorder(std::uint64_t steps, bool should_crash) const {
    World world(Ledger().create_rules(), 1);
    FlightRecorder flight(world, {.folder = get_path(""), .steps = 4});
    while (world.clock().step < steps) flight.step();
    if (should_crash)
      BOOST_CHECK_THROW(flight.step(std::array{make_deposit(0, throwing_amount)}), Error);
  }

  std::uint64_t write_report() const {
    return write_flight(get_path(""), get_path("report.mkr")).to;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(retention, RetentionFixture)

BOOST_AUTO_TEST_CASE(a_new_game_replaces_a_finished_recording_and_backs_up_the_latest_crashes) {
  record_session(1, true);
  record_session(2, true);
  BOOST_TEST(list_files().size() == 1U);
  for (std::uint64_t steps = 3; steps < 12; ++steps) {
    record_session(steps, false);
    // The resolution of file times may be longer than these games.
    last_write_time(get_path("session.mkr"),
                    std::filesystem::file_time_type::clock::now() - std::chrono::hours(20 - steps));
  }
  record_session(12, true);
  BOOST_TEST(list_last_steps() == (std::set<std::uint64_t>{7, 8, 9, 10, 11, 12}));
}

BOOST_AUTO_TEST_CASE(a_crash_recording_survives_any_failed_file_operation) {
  for (std::size_t failing_index = 0;; ++failing_index) {
    for (const Path& file : list_files()) std::filesystem::remove(file);
    record_session(7, false);
    FaultyFileSystem file_system;
    file_system.failing_operation_index = failing_index;
    catch_error_message(ErrorKind::system, [&] { record_session(1, true, file_system); });
    BOOST_REQUIRE(list_last_steps().contains(7));
    if (!file_system.has_failed()) break;
  }
}

BOOST_AUTO_TEST_CASE(two_recorders_with_one_name_lose_neither_recording) {
  World world(Ledger().create_rules(), 1);
  Recorder first(get_path("session.mkr"), world);
  first.step();
  record_session(5, true);
  first.step();
  BOOST_TEST(contains(catch_error_message(ErrorKind::system, [&] { first.finish(); }),
                      "session.kept-1.mkr"));

  Recorder late(get_path("session.mkr"), world, {.live = false});
  late.step();
  record_session(6, true);
  late.finish();
  BOOST_TEST(Recording(late.kept().value()).get_last_step() == 6U);
  BOOST_TEST(list_last_steps() == (std::set<std::uint64_t>{2, 3, 6}));
}

BOOST_AUTO_TEST_CASE(concurrently_started_recorders_each_have_a_file) {
  constexpr std::uint64_t count = 4;
  for (int round = 0; round < 20; ++round) {
    for (const Path& file : list_files()) std::filesystem::remove(file);
    std::latch ready(count);
    std::array<bool, count> started{};
    std::vector<std::jthread> threads;
    for (std::uint64_t steps = 1; steps <= count; ++steps) {
      threads.emplace_back([&, steps] {
        ready.arrive_and_wait();
        try {
          record_session(steps, false);
          started.at(static_cast<std::size_t>(steps - 1)) = true;
        } catch (const Error&) {
          return;  // A rejected start loses no data.
        }
      });
    }
    threads.clear();  // Joins them.
    BOOST_TEST(std::ssize(list_last_steps()) == std::ranges::count(started, true));
    BOOST_TEST(!list_files().empty());
  }
}

BOOST_AUTO_TEST_CASE(flight_files_of_a_crash_survive_later_games) {
  run_flight_recorder(9, true);
  {
    World world(Ledger().create_rules(), 1);
    FlightRecorder next(world, {.folder = get_path("")});
    next.step();
    BOOST_TEST(write_report() == 9U);
    BOOST_TEST(next.write(get_path("report.mkr")).to == 1U);
  }
  for (int game = 0; game < 5; ++game) run_flight_recorder(2, false);
  BOOST_TEST(write_report() == 9U);
  for (std::uint64_t steps = 10; steps < 20; ++steps) {
    run_flight_recorder(steps, true);
    BOOST_TEST(write_report() == steps);
  }
  BOOST_TEST(list_files().size() <= 2U * (max_retained_crashes + 2) + 1);
}

BOOST_AUTO_TEST_CASE(flight_files_of_a_clean_exit_are_retained_only_within_the_budget) {
  run_flight_recorder(9, false);
  World world(Ledger().create_rules(), 1);
  const std::uint64_t budget = 4 * file_size(get_path("flight-a.mkr")) + 4'000;
  FlightRecorder next(world, {.folder = get_path(""), .budget_bytes = budget});
  BOOST_TEST(write_report() == 9U);
  std::filesystem::remove(get_path("report.mkr"));
  for (int step = 0; step < 200; ++step) {
    next.step();
    std::uint64_t bytes = 0;
    for (const Path& file : list_files()) bytes += file_size(file);
    BOOST_REQUIRE(bytes <= budget);
  }
}

BOOST_AUTO_TEST_CASE(a_flight_recorder_continues_after_any_failed_write) {
  for (std::size_t operation_offset = 0; operation_offset < 30; ++operation_offset) {
    FaultyFileSystem file_system;
    World world(Ledger().create_rules(), 1);
    FlightRecorder flight(world, {.folder = get_path(""), .steps = 3}, file_system);
    file_system.failing_operation_index = file_system.operations.size() + operation_offset;
    int failure_count = 0;
    for (int step = 0; step < 16; ++step) {
      if (catch_error_message(ErrorKind::system, [&] { flight.step(); }) != "no error")
        ++failure_count;
      if (world.clock().step == 0) continue;
      const std::size_t failing_index =
          std::exchange(file_system.failing_operation_index, SIZE_MAX);
      const std::size_t operation_count = file_system.operations.size();
      flight.write(get_path("report.mkr"));
      file_system.operations.resize(operation_count);
      file_system.failing_operation_index = failing_index;
    }
    const Verification verification =
        verify_recording(Recording(get_path("report.mkr")), world.rules());
    BOOST_TEST(failure_count == 1, "operation " << operation_offset);
    BOOST_TEST(verification.passed(), "operation " << operation_offset);
    BOOST_TEST(verification.fingerprint == world.fingerprint(), "operation " << operation_offset);
  }
}

BOOST_AUTO_TEST_CASE(a_flight_report_ends_with_the_current_state) {
  World world(Ledger().create_rules(), 1);
  FlightRecorder flight(world, {.folder = get_path(""), .steps = 4});
  for (std::uint64_t step = 1; step < 10; ++step) {
    flight.step();
    flight.write(get_path("report.mkr"));
    const Recording report(get_path("report.mkr"));
    BOOST_TEST(report.get_keyframes().back().step == step);
    BOOST_TEST(report.open_keyframe(report.get_keyframes().size() - 1).fingerprint() ==
               world.fingerprint());
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace retention_test
