// Usage errors, and files that all subcommands must report consistently.

#include <boost/test/unit_test.hpp>
#include <string>

#include "cli/program.hpp"

namespace mka::test::usage_errors_test {
namespace {

const std::string run_realm = "run realm --set size=4 ";

BOOST_FIXTURE_TEST_SUITE(usage_errors, ProgramFixture)

BOOST_AUTO_TEST_CASE(diff_finds_a_desync_outside_the_range_of_one_recording) {
  run_json(run_realm + "--steps 100 --record g.mkr");
  run_json(run_realm + "--steps 100 --record p.mkr --poke 40:countries.treasury:1:-77");
  run_json("cut g.mkr --to 10 -o early.mkr");
  run_json("cut g.mkr --from 60 -o late.mkr");
  for (const std::string file : {"early.mkr", "late.mkr"}) {
    const ProcessResult result = run_json("diff " + file + " p.mkr g.mkr", 1);
    BOOST_TEST(result.get_string("difference") == "results");
    BOOST_TEST(result.get_integer("step") == 40);
    BOOST_TEST(result.get_size("groups") == 2U);
    BOOST_TEST(result.get_size("odd_ones") == 0U);
    BOOST_TEST(result.get_string("absent/0") == file);
  }
  BOOST_TEST(run_json("diff early.mkr late.mkr g.mkr p.mkr g.mkr", 1).get_string("odd_ones/0") ==
             "p.mkr");
  const ProcessResult joined = run_json("diff early.mkr late.mkr p.mkr", 1);
  BOOST_TEST(joined.get_string("difference") == "start");
  BOOST_TEST(joined.get_integer("step") == 60);
  const ProcessResult agreed = run_json("diff late.mkr early.mkr g.mkr", 1);
  BOOST_TEST(agreed.get_string("difference") == "length");
  BOOST_TEST(agreed.get_integer("steps_shared") == 50);
  run_json("diff early.mkr late.mkr", 2);
}

BOOST_AUTO_TEST_CASE(outputs_that_alias_through_a_dangling_symlink_are_rejected) {
  run_shell("ln -s z link");
  BOOST_TEST(
      run_json(run_realm + "--steps 1 --record link --save z", 2).has_output("the same file"));
  BOOST_TEST(!has_file("z"));
}

BOOST_AUTO_TEST_CASE(subcommands_report_an_untracked_write_consistently) {
  const ProcessResult run = run_json(
      "run faults --set fault=unmarked_write --steps 40 --keyframes 10 --record u.mkr --save "
      "u.mks");
  BOOST_TEST(run.get_string("save_fingerprint") ==
             run_json("info u.mks").get_string("fingerprint"));
  BOOST_TEST(run.get_string("warnings/0").contains("mka audit"));
  BOOST_TEST(!run_json(run_realm + "--steps 40 --save g.mks").has_key("warnings"));

  const ProcessResult bisect = run_json("bisect u.mkr --html u.html", 1);
  BOOST_TEST(bisect.get_string("column") == "walls");
  BOOST_TEST(bisect.get_size("columns") == 1U);
  BOOST_TEST(run_mka("bisect u.mkr").has_output("audit u.mkr"));
  const std::string location = "the keyframe at step " + bisect.get_string("step");
  BOOST_TEST(run_json("replay u.mkr", 1).has_output(location));
  const ProcessResult check = run_json("check u.mkr");
  BOOST_TEST(check.get_string("files/0/verdict") == "ok");
  BOOST_TEST(check.has_output(location));
  BOOST_TEST(run_json("salvage u.mkr -o s.mkr").get_string("exact") == "true");
  BOOST_TEST(run_json("replay s.mkr", 1).has_output(location));
}

BOOST_AUTO_TEST_CASE(an_invalid_poke_does_not_overwrite_the_existing_recording) {
  run_json(run_realm + "--steps 5 --record r.mkr");
  const std::string before = read_file("r.mkr");
  for (const char* poke :
       {"20:pops.size:99999:1", "20:pops.size:0:0", "20:countries@archive.treasury:0:1"}) {
    BOOST_TEST(
        !run_json(run_realm + "--steps 30 --record r.mkr --poke " + poke, 2).has_output("below 0"));
    BOOST_CHECK(read_file("r.mkr") == before);
  }
  BOOST_TEST(run_shell("ls -A").out == "r.mkr\n");
}

BOOST_AUTO_TEST_CASE(the_clock_cannot_be_patched) {
  run_json(run_realm + "--steps 5 --save s.mks");
  for (const char* edit : {"step_unit:0=1", "seed:0=9", "next_timer:0=99999"}) {
    BOOST_TEST(run_json(std::string("patch s.mks -o p.mks --set world@clock.") + edit, 2)
                   .has_output("managed by the engine"));
  }
  BOOST_TEST(!has_file("p.mks"));
}

BOOST_AUTO_TEST_CASE(a_save_after_an_invariant_violation_has_separate_json_keys) {
  run_json("run faults --set fault=bad_debt --steps 120 --record b.mkr", 1);
  const ProcessResult result = run_json("replay b.mkr --to 100 --save b.mks", 1);
  BOOST_TEST(result.get_integer("step") < 100);
  BOOST_TEST(result.get_integer("save_step") == 100);
  BOOST_TEST(result.get_string("save_fingerprint") ==
             run_json("info b.mks").get_string("fingerprint"));
}

BOOST_AUTO_TEST_CASE(drop_accepts_only_removed_tables_and_columns) {
  run_json(run_realm + "--steps 5 --save s.mks");
  BOOST_TEST(
      run_json("migrate s.mks --dry-run --drop nosuch", 2).has_output("no 'nosuch' to drop"));
  BOOST_TEST(run_json("migrate s.mks --dry-run --drop pops.nosuch", 2).has_output("to drop"));
  BOOST_TEST(run_json("migrate s.mks --dry-run --drop pops.size", 2).has_output("still has it"));
}

BOOST_AUTO_TEST_CASE(salvage_is_suggested_only_if_data_is_recoverable) {
  run_json(run_realm + "--steps 20 --keyframes 0 --record r.mkr");
  for (const bool is_in_first_keyframe : {true, false}) {
    std::string bytes = read_file("r.mkr");
    bytes[is_in_first_keyframe ? 1'500 : bytes.size() - 100] ^= 1;
    write_file("bad.mkr", bytes);
    const ProcessResult check = run_json("check bad.mkr", 3);
    BOOST_TEST(check.get_string("files/0/verdict") == "damaged");
    BOOST_TEST(check.has_output("mka salvage") == !is_in_first_keyframe);
    run_json("salvage bad.mkr -o s.mkr", is_in_first_keyframe ? 3 : 0);
  }
}

BOOST_AUTO_TEST_CASE(a_torn_write_in_the_last_keyframe_is_reported_as_unfinished) {
  run_json(run_realm + "--steps 60 --keyframes 60 --record r.mkr");
  std::string bytes = read_file("r.mkr");
  write_file("long.mkr", bytes + "hello");
  BOOST_TEST(run_json("check long.mkr", 3).get_string("files/0/verdict") == "stray-bytes");
  write_file("torn.mkr", bytes.replace(bytes.size() - 500, 500, 500, '\0'));
  BOOST_TEST(run_json("check torn.mkr", 3).get_string("files/0/verdict") == "zero-filled");
  BOOST_TEST(run_json("info torn.mkr", 3).get_string("ending") == "unfinished");
  const ProcessResult replay = run_json("replay torn.mkr", 3);
  BOOST_TEST(replay.has_output("unfinished"));
  BOOST_TEST(replay.get_integer("steps_checked") == 60);
}

BOOST_AUTO_TEST_CASE(hints_are_complete) {
  write_file("c.jsonl", R"({"step":1,"feilds":1})");
  BOOST_TEST(run_json(run_realm + "--commands c.jsonl", 2).has_output("command, fields, outcome"));
  write_file("c.jsonl", R"({"step":1,"fields":1})");
  BOOST_TEST(run_json(run_realm + "--commands c.jsonl", 2).has_output("is not an object"));
  BOOST_TEST(run_shell("ulimit -f 2; mka " + run_realm + "--steps 1 --save s.mks")
                 .has_output("ulimit -f"));
}

BOOST_AUTO_TEST_CASE(the_html_report_contains_no_directory_path) {
  run_shell("ledger run ledger --steps 9 --record p.mkr");
  BOOST_TEST(run_shell("BONUS_FROM=6 ledger bisect \"$PWD/p.mkr\" --html p.html").exit_code == 1);
  BOOST_TEST(read_file("p.html").contains("ledger debug p.mkr"));
  BOOST_TEST(!read_file("p.html").contains("/p.mkr"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::usage_errors_test
