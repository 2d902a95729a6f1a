// Files of format 2 that the golden corpus can't contain. Like its frozen sets, they never change.

#include <boost/test/unit_test.hpp>
#include <string>

#include "program.hpp"

namespace format2_test {

const std::string fixture_directory = MKA_SOURCE_DIR "/tests/cli/format2/";

BOOST_FIXTURE_TEST_SUITE(format_2, mka::test::ProgramFixture)

BOOST_AUTO_TEST_CASE(files_of_an_attached_game_still_load_and_replay) {
  for (const std::string& command :
       {"replay '" + fixture_directory + "structs.mkr'",
        "run structs --steps 0 --load '" + fixture_directory + "structs.mks'"}) {
    BOOST_TEST(run_shell("example-structs " + command + " --json").get_string("fingerprint") ==
               "27564902e067bff2");
  }
}

BOOST_AUTO_TEST_CASE(a_recording_replays_and_is_cut_by_the_rules_of_its_format) {
  const std::string recording = "'" + fixture_directory + "crew.mkr'";
  const std::string recorded =
      run_shell("hosted replay " + recording + " --json").get_string("fingerprint");
  BOOST_TEST(recorded == "9e8051d57939f7d9");
  BOOST_TEST(run_shell("hosted run crew --steps 6 --json").get_string("fingerprint") != recorded);
  run_shell("hosted cut " + recording + " --to 4 -o cut.mkr");
  BOOST_TEST(run_shell("hosted replay cut.mkr --json").get_integer("steps_checked") == 4);
}

BOOST_AUTO_TEST_CASE(a_recording_with_a_replaced_state_still_replays) {
  BOOST_TEST(run_json("replay '" + fixture_directory + "replaced.mkr'").get_string("fingerprint") ==
             "4d10961defc6d7af");
}

BOOST_AUTO_TEST_CASE(a_desync_bundle_still_identifies_its_cell) {
  const mka::test::ProcessResult result =
      run_json("bisect '" + fixture_directory + "desync.mkt'", 1);
  BOOST_TEST(result.get_integer("step") == 3);
  BOOST_TEST(result.get_string("column") == "size");
  BOOST_TEST(result.get_integer("row") == 45);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace format2_test
