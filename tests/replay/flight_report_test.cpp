// The contents of a flight report after a restore.

#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/replay/segments.hpp>
#include <random>

#include "replay/recorded.hpp"

namespace mka::test::flight_report_test {

BOOST_FIXTURE_TEST_SUITE(flight_reports, TemporaryDirectory)

BOOST_AUTO_TEST_CASE(a_report_has_all_its_steps_after_any_undo) {
  constexpr std::uint64_t step_count = 10;
  World world(Ledger().create_rules(), 1, {.threads = 1});
  FlightRecorder flight(world, {.folder = get_path(""), .steps = step_count});
  Rewinder rewinder(world, {.steps = 100});
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    for (int step = 0; step < 40; ++step) {
      flight.step(std::array{make_deposit(1, round)});
      rewinder.keep();
    }
    rewinder.rewind_to(world.clock().step - random() % 30);
    const StepRange range = flight.write(get_path("report.mkr"));
    BOOST_TEST(range.get_step_count() >= step_count);
    BOOST_TEST(range.get_step_count() <= 2 * step_count);
    BOOST_TEST(verify_recording(Recording(get_path("report.mkr")), world.rules()).fingerprint ==
               world.fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(a_report_has_all_its_steps_after_an_undo_into_the_older_file) {
  World world(Ledger().create_rules(), 1, {.threads = 1});
  FlightRecorder flight(world, {.folder = get_path(""), .steps = 100});
  Rewinder rewinder(world, {.steps = 200});
  while (!exists(get_path("flight-b.mkr"))) {
    flight.step();
    rewinder.keep();
  }
  rewinder.rewind_to(world.clock().step - 150);
  flight.step();
  const StepRange range = flight.write(get_path("report.mkr"));
  BOOST_TEST(range.get_step_count() >= 100U);
  BOOST_TEST(range.get_step_count() <= 200U);
  BOOST_TEST(verify_recording(Recording(get_path("report.mkr")), world.rules()).fingerprint ==
             world.fingerprint());
}

BOOST_AUTO_TEST_CASE(a_report_retains_the_steps_before_a_late_repair) {
  World world(Ledger().create_rules(), 1, {.threads = 1});
  World host(world.rules(), 1, {.threads = 1});
  FlightRecorder flight(world, {.folder = get_path(""), .steps = 10});
  while (world.clock().step < 5) flight.step();
  while (host.clock().step < 30) host.step();
  world.restore(host);
  flight.step();
  flight.write(get_path("report.mkr"));
  const auto segments = split_into_segments(real_file_system().open(get_path("report.mkr")));
  BOOST_TEST_REQUIRE(segments.size() == 2U);
  BOOST_TEST(verify_recording(Recording(segments[0].source), world.rules()).checked_step_count ==
             5U);
  BOOST_TEST(verify_recording(Recording(segments[1].source), world.rules()).step == 31U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::flight_report_test
