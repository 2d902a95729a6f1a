#include <boost/test/unit_test.hpp>
#include <string>

#include "cli/program.hpp"

namespace mka::test::attach_test {
namespace {

struct AttachedGameFixture : ProgramFixture {
  ProcessResult run_structs(const std::string& arguments, int expected_exit_code = 0) const {
    ProcessResult result = run_shell("example-structs " + arguments + " --json");
    BOOST_TEST(result.exit_code == expected_exit_code, arguments << " exited with "
                                                                 << result.exit_code << ": "
                                                                 << result.out << result.err);
    return result;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(attached, AttachedGameFixture)

BOOST_AUTO_TEST_CASE(a_restorable_game_supports_every_subcommand) {
  const std::string last =
      run_structs("run structs --steps 120 --keyframes 40 --record a.mkr --save a.mks")
          .get_string("fingerprint");
  BOOST_TEST(run_structs("replay a.mkr").get_string("date") == "null");
  BOOST_TEST(run_structs("replay a.mkr --to 100 --save b.mks").get_integer("from") == 80);
  BOOST_TEST(run_structs("run structs --load b.mks --steps 20").get_string("fingerprint") == last);
  run_structs("cut a.mkr --from 50 --to 70 -o cut.mkr");
  run_structs("audit cut.mkr");
  run_structs("bisect cut.mkr --b example-structs");
  run_structs("corpus verify . --threads 1,2");
  run_structs("demo --steps 20");
  BOOST_TEST(run_structs("trace a.mkr units.position.x:@1").get_string("changes/0/by") == "move");
  BOOST_TEST(run_shell("mka commands a.mkr >c.jsonl").exit_code == 0);
  BOOST_TEST(read_file("c.jsonl").contains("\"Veteran "));
  BOOST_TEST(run_structs("run structs --commands c.jsonl --steps 120").get_string("fingerprint") ==
             last);

  // These need no game.
  run_json("check a.mks a.mkr");
  run_json("patch a.mks --set units.name:3=Bob --set units.target:3=null -o p.mks");
  BOOST_TEST(run_json("show p.mks units 3").get_string("columns/name") == "Bob");
  BOOST_TEST(run_json("patch a.mks --set units.target:3=99999 -o q.mks", 2)
                 .has_output("points at nothing"));
  run_structs("run structs --load p.mks --steps 5");
  BOOST_TEST(run_structs("replay a.mkr --to 1444-11-11", 2).has_output("no calendar"));
}

BOOST_AUTO_TEST_CASE(bisect_reports_both_values_of_an_injected_fault) {
  run_structs("run structs --steps 9 --record a.mkr --poke 5:units.hp:7:3");
  const ProcessResult found = run_structs("bisect a.mkr", 1);
  BOOST_TEST(found.get_integer("step") == 5);
  BOOST_TEST(found.get_string("table") + "." + found.get_string("column") == "units.hp");
  BOOST_TEST(found.get_string("key") == "id 8");
  BOOST_TEST(found.get_integer("recorded") == 103);
  BOOST_TEST(found.get_integer("replayed") == 100);
}

BOOST_AUTO_TEST_CASE(compare_names_the_tick_the_part_and_both_values) {
  const ProcessResult found = run_json("compare 'watched 20' 'watched 20 nudge 7'", 1);
  BOOST_TEST(found.get_integer("step") == 7);
  BOOST_TEST(found.get_string("system") == "burn");
  BOOST_TEST(found.get_string("source").starts_with("main.cpp:"));
  BOOST_TEST(found.get_string("column") == "fuel");
  BOOST_TEST(found.get_string("key") == "id 50");
  BOOST_TEST(found.get_integer("recorded") == 93);
  BOOST_TEST(found.get_integer("replayed") == 96);
  BOOST_TEST(found.get_string("columns/1/may_follow/0") == "ships.fuel");

  const ProcessResult renamed = run_mka("compare 'watched 20' 'watched 20 rename 7'");
  BOOST_TEST(renamed.has_output("wreck"));
  BOOST_TEST(!renamed.has_output("\x1b"));
  const ProcessResult erased = run_json("compare 'watched 20' 'watched 20 erase 7'", 1);
  BOOST_TEST(erased.get_string("key") == "id 50");
  BOOST_TEST(erased.get_integer("columns/0/cell_count") == 1);
  BOOST_TEST(run_json("compare 'watched 20' 'watched 20 swap 7'", 1).has_output("another order"));
}

BOOST_AUTO_TEST_CASE(compare_forwards_the_output_of_the_game) {
  const ProcessResult same = run_mka("compare 'watched 20'");
  BOOST_TEST(same.exit_code == 0);
  BOOST_TEST(same.out.contains("the game's own output"));
  BOOST_TEST(run_json("compare 'watched 20' 'watched 20 nothing 7'").get_integer("steps_checked") ==
             20);
}

BOOST_AUTO_TEST_CASE(compare_fails_when_a_program_crashes_hangs_or_reports_no_tick) {
  BOOST_TEST(run_json("compare true", 2).has_output("never reported a tick"));
  BOOST_TEST(run_json("compare 'watched 0'", 2).has_output("never reported a tick"));
  BOOST_TEST(run_json("compare 'no-such-program'", 2).has_output("exit code 127"));
  BOOST_TEST(run_json("compare 'watched 20' 'watched 19'", 1).get_string("sides/1/ended_first") ==
             "true");
  BOOST_TEST(run_json("compare 'watched 20 crash 7'", 5).has_output("after step 6"));
  BOOST_TEST(run_json("compare 'watched 20' 'watched 20 fail 7'", 5).has_output("exit code 3"));
  BOOST_TEST(run_json("compare 'watched 20 hang 7' --timeout 2", 5).has_output("sent no message"));
  BOOST_TEST(run_json("compare 'watched 20 dangle 7'", 1).has_output("world.flagship"));
}

BOOST_AUTO_TEST_CASE(a_watched_game_records_only_when_mka_record_is_set) {
  BOOST_TEST(run_shell("watched 20 && ls").out == "the game's own output\n");
  BOOST_TEST(
      run_shell("MKA_RECORD=a.mkr watched 20 && MKA_RECORD=b.mkr watched 20 nudge 7").exit_code ==
      0);
  const ProcessResult found = run_json("diff a.mkr b.mkr", 1);
  BOOST_TEST(found.get_integer("step") == 7);
  BOOST_TEST(found.get_string("table") == "ships");
  BOOST_TEST(run_shell("watched 20 save 0").exit_code == 0);
  BOOST_TEST(run_json("info fleet.mks").get_string("fingerprint") ==
             run_json("info a.mkr").get_string("fingerprint"));
  run_shell("MKA_RECORD=c.mkr watched 20 crash 7");
  BOOST_TEST(run_json("info c.mkr", 3).get_integer("step") == 6);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::attach_test
