#include <boost/test/unit_test.hpp>

#include "cli/program.hpp"

namespace corpus_test {

namespace {

using mka::test::ProcessResult;

struct CorpusFixture : mka::test::ProgramFixture {
  CorpusFixture() {
    write_file("c.jsonl", R"({"step":2,"command":"deposit","fields":{"account":1,"amount":50}})");
    BOOST_REQUIRE(
        run_shell(
            "mkdir -p c/deep c/frozen/v1 && "
            "ledger run ledger --steps 5 --record c/short.mkr --save c/five.mks && "
            "ledger run ledger --load c/five.mks --steps 9 --record c/deep/later && "
            "ledger run ledger --commands c.jsonl --steps 12 --keyframes 4 --record c/long.mkr && "
            "cp c/long.mkr c/frozen/v1/ && echo notes >c/README")
            .exit_code == 0);
  }

  ProcessResult run_corpus(const std::string& arguments, const std::string& build = {}) const {
    return run_shell(build + " ledger corpus " + arguments + " --json");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(corpus_commands, CorpusFixture)

BOOST_AUTO_TEST_CASE(verify_reports_file_step_and_hash_counts) {
  const ProcessResult all = run_corpus("verify c --threads 1,3");
  BOOST_TEST(all.exit_code == 0);
  BOOST_TEST(all.get_integer("files_checked") == 5);
  BOOST_TEST(all.get_integer("steps_checked") == 2 * (5 + 9 + 12 + 12));
  BOOST_TEST(all.get_integer("hashes_checked") > all.get_integer("steps_checked"));
  const ProcessResult first = run_corpus("verify c --shard 1/2");
  const ProcessResult second = run_corpus("verify c --shard 2/2");
  BOOST_TEST(first.get_integer("files_checked") + second.get_integer("files_checked") == 5);
  BOOST_TEST(first.get_integer("steps_checked") + second.get_integer("steps_checked") == 38);
}

BOOST_AUTO_TEST_CASE(verify_fails_on_an_empty_corpus_or_an_incomplete_file) {
  BOOST_TEST(run_shell("mkdir none; ledger corpus verify none").exit_code == 2);
  BOOST_TEST(run_corpus("verify missing").exit_code == 5);
  for (const char* make :
       {"head -c -28 c/long.mkr >c/x.mkr", ": >c/x.mkr", "head -c -1 c/five.mks >c/x.mkr",
        "ledger run ledger --steps 0 --record c/x.mkr", "ledger salvage c/long.mkr -o c/x.mkr"}) {
    BOOST_REQUIRE(run_shell(make).exit_code == 0);
    const ProcessResult result = run_corpus("verify c");
    BOOST_TEST(result.exit_code == 3, make);
    BOOST_TEST(result.get_integer("failures") == 1, make);
  }
}

BOOST_AUTO_TEST_CASE(verify_checks_the_initial_state_of_a_new_game) {
  BOOST_TEST(run_shell("OPENING=3 ledger replay c/short.mkr").exit_code == 0);
  const ProcessResult result = run_corpus("verify c", "OPENING=3");
  BOOST_TEST(result.exit_code == 1);
  BOOST_TEST(result.get_integer("failures") == 3);
  BOOST_TEST(result.has_output("a new game starts"));
  const ProcessResult update = run_corpus("update c", "OPENING=3");
  BOOST_TEST(update.get_string("files/0/result") == "same");
  BOOST_TEST(update.get_integer("files/4/first_change") == 0);
}

BOOST_AUTO_TEST_CASE(junit_lists_each_run_and_escapes_names) {
  run_shell("mv c/long.mkr 'c/<a&\"b>.mkr'");
  BOOST_TEST(run_corpus("verify c --junit j.xml", "BONUS_FROM=13").exit_code == 1);
  const std::string xml = read_file("j.xml");
  BOOST_TEST(xml.contains(R"(tests="5" failures="1")"));
  BOOST_TEST(xml.contains("c/&#60;a&#38;&#34;b&#62;.mkr"));
  BOOST_TEST(xml.contains("diverged at step 13"));
  BOOST_TEST(run_corpus("verify c --junit c/five.mks").exit_code == 2);
}

BOOST_AUTO_TEST_CASE(update_reports_the_first_changed_step_and_skips_frozen_files) {
  const std::string frozen = read_file("c/frozen/v1/long.mkr");
  const std::string unchanged = read_file("c/short.mkr");
  run_shell("ln -s frozen/v1/long.mkr c/z.mkr");
  const ProcessResult update = run_corpus("update c", "BONUS_FROM=8");
  BOOST_TEST(update.exit_code == 0);
  BOOST_TEST(update.get_string("files/3/path") == "c/long.mkr");
  BOOST_TEST(update.get_integer("files/3/first_change") == 8);
  BOOST_TEST((read_file("c/short.mkr") == unchanged));
  BOOST_TEST(run_shell("BONUS_FROM=8 ledger replay c/long.mkr").exit_code == 0);
  BOOST_TEST(run_mka("commands c/long.mkr").has_output("\"amount\":50"));
  BOOST_TEST(run_json("info c/long.mkr").get_string("keyframes") == "[0,4,8,12]");
  run_corpus("update c/frozen", "BONUS_FROM=8");
  run_shell("cd c/frozen/v1 && BONUS_FROM=8 ledger corpus update .");
  BOOST_TEST((read_file("c/frozen/v1/long.mkr") == frozen));
}

BOOST_AUTO_TEST_CASE(frozen_files_are_only_read_after_a_rules_version_change) {
  const std::string build = "RULES=2 BONUS_FROM=3";
  BOOST_TEST(run_corpus("verify c", build).exit_code == 4);
  BOOST_TEST(run_corpus("update c", build).exit_code == 0);
  const ProcessResult after = run_corpus("verify c", build);
  BOOST_TEST(after.exit_code == 0);
  BOOST_TEST(after.get_string("runs/2/only_read") == "true");
  BOOST_TEST(after.get_integer("steps_checked") == 5 + 9 + 12);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace corpus_test
