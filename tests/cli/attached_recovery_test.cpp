#include <boost/test/unit_test.hpp>
#include <span>
#include <string>

#include "cli/program.hpp"
#include "corrupt_columns.hpp"

namespace mka::test::attached_recovery_test {
namespace {

struct AttachedSaveFixture : ProgramFixture {
  AttachedSaveFixture() {
    BOOST_TEST_REQUIRE(
        run_shell("example-structs run structs --set units=10 --steps 5 --save a.mks").exit_code ==
        0);
  }

  void write_corrupt_save(const std::string& column) const {
    const std::string intact = read_file("a.mks");
    const auto bytes = std::as_bytes(std::span(intact));
    const Bytes corrupt = corrupt_each_column({bytes.begin(), bytes.end()}).at(column);
    write_file("damaged.mks", {reinterpret_cast<const char*>(corrupt.data()), corrupt.size()});
  }
};

BOOST_FIXTURE_TEST_SUITE(attached_recovery, AttachedSaveFixture)

BOOST_AUTO_TEST_CASE(salvage_exits_with_1_after_pointers_were_lost) {
  write_corrupt_save("units.target");
  const ProcessResult result = run_json("salvage damaged.mks -o out.mks", 1);
  BOOST_TEST(result.get_string("crash_risks/0") == "units.target has pointers that are now null");
  BOOST_TEST(has_file("out.mks"));
  BOOST_TEST(run_json("salvage damaged.mks --older a.mks -o out.mks").get_size("crash_risks") ==
             0U);
}

BOOST_AUTO_TEST_CASE(salvage_without_the_game_exits_with_1_after_scalars_were_lost) {
  write_corrupt_save("units.hp");
  const ProcessResult result = run_json("salvage damaged.mks -o out.mks", 1);
  BOOST_TEST(result.get_string("playback") == "not_run");
  BOOST_TEST(result.get_string("crash_risks/0") == "units.hp is not as it was saved");
  BOOST_TEST(run_mka("salvage damaged.mks -o out.mks").has_output("the game's own program"));
}

BOOST_AUTO_TEST_CASE(salvage_test_runs_the_result_if_the_program_has_the_game) {
  write_corrupt_save("units.name");
  const ProcessResult playable = run_shell("example-structs salvage damaged.mks -o out.mks");
  BOOST_TEST(playable.exit_code == 0);
  BOOST_TEST(playable.has_output("runs 100 steps"));
  write_corrupt_save("units.hp");  // Scalars, but the game's invariant forbids zero.
  const ProcessResult unplayable = run_shell("example-structs salvage damaged.mks -o out.mks");
  BOOST_TEST(unplayable.exit_code == 1);
  BOOST_TEST(unplayable.has_output("does not run"));
}

BOOST_AUTO_TEST_CASE(patch_checks_an_edit_by_loading_where_the_program_has_the_game) {
  const std::string value_only = "patch a.mks -o out.mks --set units.poison:0=3";
  BOOST_TEST(run_shell("example-structs " + value_only).has_output("does not load"));
  BOOST_TEST(!has_file("out.mks"));
  const std::string with_presence = value_only + " --set units.poison.has:0=true";
  BOOST_TEST(run_json(with_presence, 2).has_output("--force"));
  BOOST_TEST(run_shell("example-structs " + with_presence).exit_code == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::attached_recovery_test
