// Several flight recorders or autosavers share one directory.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mka/replay/flight_recorder.hpp>
#include <mka/save/autosave.hpp>
#include <set>
#include <vector>

#include "replay/ledger/ledger.hpp"
#include "temporary_directory.hpp"

namespace mka::test::shared_directory_test {
namespace {

constexpr std::uint64_t process_count = 8;

struct SharedDirectory : TemporaryDirectory {
  static std::unique_ptr<Simulation> create_game(std::uint64_t seed) {
    return Ledger().create_rules()->create(seed, {.threads = 1});
  }

  /// Runs `work` in a child of `fork`, which then ends without cleaning up, as in a crash.
  static void start_child(const std::function<void()>& work) {
    if (fork() != 0) return;
    try {
      work();
    } catch (const std::exception&) {
      std::_Exit(1);
    }
    std::_Exit(0);
  }

  static void wait_for_children(std::uint64_t child_count) {
    for (std::uint64_t child = 0; child < child_count; ++child) {
      int status = -1;
      wait(&status);
      BOOST_TEST(status == 0);
    }
  }

  std::vector<Path> list_files() const { return real_file_system().list_files(get_path("")); }

  /// Returns the last step of each recording, by seed.
  std::map<std::uint64_t, std::multiset<std::uint64_t>> list_last_steps() const {
    std::map<std::uint64_t, std::multiset<std::uint64_t>> last_steps;
    for (const Path& file : list_files()) {
      if (file.extension() != ".mkr") continue;
      const Recording recording(file);
      last_steps[recording.get_start_clock().seed].insert(recording.get_last_step());
    }
    return last_steps;
  }

  std::uint64_t get_reported_seed() const {
    const TemporaryDirectory output_directory;
    write_flight(get_path(""), output_directory.get_path("report.mkr"));
    return Recording(output_directory.get_path("report.mkr")).get_start_clock().seed;
  }

  void crash_in_child(std::uint64_t seed) const {
    start_child([&] {
      const auto game = create_game(seed);
      FlightRecorder flight(*game, {.folder = get_path("")});
      flight.step();
      std::_Exit(0);
    });
    wait_for_children(1);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(shared_directories, SharedDirectory)

BOOST_AUTO_TEST_CASE(eight_processes_that_crash_each_leave_their_flight) {
  std::array<int, 2> barrier{};
  BOOST_REQUIRE(pipe(barrier.data()) == 0);
  for (std::uint64_t seed = 1; seed <= process_count; ++seed) {
    start_child([&] {
      const auto game = create_game(seed);
      FlightRecorder flight(*game, {.folder = get_path("")});
      flight.step();
      // The read ends when every process has closed its write end.
      close(barrier[1]);
      char byte = 0;
      if (read(barrier[0], &byte, 1) != 0) std::_Exit(1);
      while (game->clock().step < 10 + seed) flight.step();
      std::_Exit(0);
    });
  }
  for (const int end : barrier) close(end);
  wait_for_children(process_count);
  auto last_steps = list_last_steps();
  for (std::uint64_t seed = 1; seed <= process_count; ++seed)
    BOOST_TEST(last_steps[seed] == std::multiset{10 + seed}, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(each_flight_recorder_reports_its_own_game) {
  const TemporaryDirectory output_directory;
  std::vector<std::unique_ptr<Simulation>> games;
  std::vector<FlightRecorder> flights;
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    flights.emplace_back(*games.emplace_back(create_game(seed)),
                         FlightOptions{.folder = get_path(""), .budget_bytes = 20'000});
  }
  for (int step = 0; step < 300; ++step) {
    for (FlightRecorder& flight : flights) flight.step();
  }
  for (std::size_t index = 0; index < flights.size(); ++index) {
    flights[index].write(output_directory.get_path("report.mkr"));
    const Recording report(output_directory.get_path("report.mkr"));
    BOOST_TEST(report.get_fingerprint(300) == games[index]->fingerprint());
    BOOST_TEST(report.get_start_clock().seed == index);
  }
}

BOOST_AUTO_TEST_CASE(the_latest_crash_is_reported_and_no_running_game_counts_as_one) {
  const auto game = create_game(1);
  crash_in_child(2);
  for (const Path& file : list_files())
    last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  FlightRecorder flight(*game, {.folder = get_path("")});
  crash_in_child(3);
  flight.step();
  BOOST_TEST(get_reported_seed() == 3U);
  start_child([&] { std::_Exit(get_reported_seed() == 3 ? 0 : 1); });
  wait_for_children(1);
}

BOOST_AUTO_TEST_CASE(a_forked_child_does_not_write_to_the_flight_of_its_parent) {
  const auto game = create_game(1);
  FlightRecorder flight(*game, {.folder = get_path("")});
  flight.step();
  start_child([&] {
    while (game->clock().step < 9) flight.step();
  });
  wait_for_children(1);
  flight.step();
  BOOST_TEST(list_last_steps().at(1) == (std::multiset<std::uint64_t>{2, 9}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(concurrent_autosavers_each_retain_their_slots) {
  constexpr std::size_t saver_count = 4;
  const auto common_start = create_game(1);
  // Two play new campaigns, and two go on from one state.
  const std::array<std::unique_ptr<Simulation>, saver_count> games{
      create_game(1), create_game(1),
      common_start->definition().load(*common_start, {.threads = 1}),
      common_start->definition().load(*common_start, {.threads = 1})};
  const auto autosave_ten_steps = [&](std::size_t saver_index) {
    const auto& game = games.at(saver_index);
    Autosaver saver({.folder = get_path(""), .slots = 2});
    while (game->clock().step < 10 * (saver_index + 1)) {
      game->step();
      if (game->clock().step > 10 * saver_index && saver.start(*game, game->workers()))
        saver.finish();
    }
  };
  std::vector<std::future<void>> savers;
  savers.reserve(saver_count);
  for (std::size_t index = 0; index < saver_count; ++index)
    savers.push_back(std::async(std::launch::async, autosave_ten_steps, index));
  for (auto& saver : savers) saver.get();
  std::multiset<std::uint64_t> saved_steps;
  for (const Path& file : list_files()) saved_steps.insert(Save(file).get_heading().step);
  BOOST_TEST(saved_steps == (std::multiset<std::uint64_t>{9, 10, 19, 20, 29, 30, 39, 40}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::shared_directory_test
