#include <boost/test/unit_test.hpp>
#include <string>

#include "example.hpp"

namespace mka::test {
namespace {

struct Box2d : Example {
  Box2d() : Example("box2d") {}
};

BOOST_FIXTURE_TEST_SUITE(box2d, Box2d)

BOOST_AUTO_TEST_CASE(a_recording_replays_and_passes_its_audit) {
  const ProcessResult recorded = run_game("--steps 12 --record game.mkr");
  BOOST_TEST(run_example("replay game.mkr").get_string("fingerprint") ==
             recorded.get_string("fingerprint"));
  BOOST_TEST(run_example("audit game.mkr").get_string("diverged") == "false");
}

BOOST_AUTO_TEST_CASE(a_save_contains_the_body_positions) {
  run_game("--steps 0 --save start.mks");
  const ProcessResult bodies = run_example("export start.mks --table bodies");
  BOOST_TEST(bodies.get_size("rows") == 1'000U);
  BOOST_TEST(bodies.get_integer("rows/999/position.x") == 40);
  BOOST_TEST(bodies.get_string("rows/999/position.y") == "24.5");
}

BOOST_AUTO_TEST_CASE(the_players_input_moves_bodies) {
  write_file("nothing.jsonl", "");
  BOOST_TEST(run_game("--steps 3").get_string("fingerprint") !=
             run_game("--steps 3 --commands nothing.jsonl").get_string("fingerprint"));
}

BOOST_AUTO_TEST_CASE(audit_catches_a_restore_of_the_bodies_alone) {
  run_game("--set restore=bodies --steps 12 --record game.mkr");
  const ProcessResult audit = run_example("audit game.mkr", 1);
  BOOST_TEST(audit.get_string("cause") == "reload");
  BOOST_TEST(audit.get_string("table") == "bodies");
}

BOOST_AUTO_TEST_CASE(restored_bodies_match_and_nearly_all_diverge_one_step_later) {
  const ProcessResult saved = run_game("--set restore=bodies --steps 36 --save before.mks");
  BOOST_TEST(run_game("--load before.mks --steps 0").get_string("fingerprint") ==
             saved.get_string("fingerprint"));
  run_game("--load before.mks --steps 1 --save loaded.mks");
  run_game("--set restore=bodies --steps 37 --save unbroken.mks");

  const ProcessResult loaded = run_shell(
      "example-box2d export loaded.mks --table bodies >loaded.csv && "
      "example-box2d export unbroken.mks --table bodies >unbroken.csv && "
      "diff loaded.csv unbroken.csv | grep -c '^<'");
  BOOST_TEST_MESSAGE("bodies that differ: " << loaded.out);
  BOOST_TEST(std::stoi(loaded.out) >= 950);
}

BOOST_AUTO_TEST_CASE(the_program_links_no_engine) { expect_no_engine_symbols(); }

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test
