// The subcommands on games with mods.

#include <boost/test/unit_test.hpp>
#include <cstdlib>

#include "cli/program.hpp"

#ifdef MKA_WITH_WABT

namespace mka::test::mods_test {
namespace {

const std::string run_arguments = "run realm --set size=4 --steps 70 --mods mods";
const std::string use_clang = R"sh(clang() { "$(which clang-22 clang | head -n 1)" "$@"; }; )sh";

boost::test_tools::assertion_result has_clang(boost::unit_test::test_unit_id /*test*/) {
  return std::system(
             (use_clang +
              "clang --target=wasm32 -nostdlib -Wl,--no-entry -xc /dev/null -o - >/dev/null 2>&1")
                 .c_str()) == 0;
}

struct ModFixture : ProgramFixture {
  std::string fingerprint;

  ModFixture() {
    run_shell("cp -r '" MKA_SOURCE_DIR "/corpus/mods' .");
    fingerprint =
        run_json(run_arguments + " --record game.mkr --save game.mks").get_string("fingerprint");
  }

  void change_tolls() const {
    run_shell("sed -i 's/f64.const 1000/f64.const 999/' mods/tolls/tolls.wat");
  }
};

BOOST_FIXTURE_TEST_SUITE(mods, ModFixture)

BOOST_AUTO_TEST_CASE(a_recording_replays_on_every_backend) {
  BOOST_TEST(run_json("run realm --set size=4 --steps 70").get_string("fingerprint") !=
             fingerprint);
  for (const std::string backend :
       {"MKA_MOD_ROUTE=", "MKA_MOD_ROUTE=interpret", "MKA_MOD_ROUTE=compile",
        "MKA_MOD_ROUTE=compile MKA_ISA=baseline"}) {
    const ProcessResult result =
        run_shell(backend + " mka replay game.mkr --mods mods --threads 3 --json");
    BOOST_TEST(result.exit_code == 0, backend << result.out);
    BOOST_TEST(result.get_string("fingerprint") == fingerprint);
  }
}

BOOST_AUTO_TEST_CASE(the_interpreter_fallback_warns_once_without_a_compiler) {
  BOOST_TEST(run_shell("MKA_CC=/nowhere mka " + run_arguments).err == "",
             "the corpus mods are compiled in");
  run_shell("sed -i 's/\"1.0\"/\"1.1\"/' mods/*/mod.json");
  const ProcessResult result = run_shell("MKA_CC=/nowhere mka " + run_arguments + " --json");
  BOOST_TEST(result.get_string("fingerprint") == fingerprint);
  BOOST_TEST(result.has_output("far slower, because the C compiler '/nowhere' can't be started"));
  BOOST_TEST(result.err.find("slower") == result.err.rfind("slower"));
}

BOOST_AUTO_TEST_CASE(a_worker_that_waits_for_the_compiler_does_not_time_out) {
  run_shell(R"(printf '#!/bin/sh\nsleep 4; exec cc "$@"\n' >slow; chmod +x slow)");
  const ProcessResult result = run_shell(
      "mka run realm --set size=4 --steps 2 --mods mods/tolls --record two.mkr && "
      "mka bisect two.mkr --mods mods/tolls --timeout 3 "
      "--b 'MKA_MOD_ROUTE=compile MKA_CC=./slow mka'");
  BOOST_TEST(result.exit_code == 0, result.err);
  BOOST_TEST(result.has_output("mod 'tolls' is being compiled"));
}

BOOST_AUTO_TEST_CASE(runs_that_race_for_the_cache_all_succeed) {
  change_tolls();
  const ProcessResult result =
      run_shell("for run in 1 2 3; do mka " + run_arguments +
                " >$run & done; wait; cmp 1 2 && cmp 1 3 && "
                "grep -c fingerprint 1 && ls \"$XDG_CACHE_HOME/mka/mods\" | wc -l");
  BOOST_TEST(result.out + result.err == "1\n1\n");
}

BOOST_AUTO_TEST_CASE(a_missing_or_changed_mod_is_named_before_the_first_step) {
  for (const std::string command : {"replay game.mkr", "run realm --load game.mks --steps 1"}) {
    const ProcessResult result = run_json(command + " --mods mods/tolls", 4);
    BOOST_TEST(result.has_output("famine"), result.out);
    BOOST_TEST(!result.has_output("tolls 1.0"), result.out);
    BOOST_TEST(!result.has_output("'tolls'"), result.out);
  }
  change_tolls();
  for (const std::string command : {"replay game.mkr", "run realm --load game.mks --steps 1"}) {
    const ProcessResult result = run_json(command + " --mods mods", 4);
    BOOST_TEST(result.has_output("tolls"), result.out);
    BOOST_TEST(!result.has_output("famine"), result.out);
  }
  run_json("migrate game.mks --mods mods --accept-mod tolls -o new.mks");
  run_json("run realm --load new.mks --mods mods --steps 1");
}

BOOST_AUTO_TEST_CASE(a_save_opens_in_the_support_tools_without_its_mods) {
  BOOST_TEST(run_json("info game.mks").has_output("famine"));
  run_json("check game.mks game.mkr");
  BOOST_TEST(run_mka("export game.mks --table provinces").has_output("granary,traffic"));
  BOOST_TEST(run_mka("show game.mks pops 0").has_output("hunger"));
  run_json("patch game.mks --set provinces.traffic:3=0.5 -o patched.mks");
  BOOST_TEST(run_json("diff game.mks patched.mks", 1).has_output("traffic"));
}

BOOST_AUTO_TEST_CASE(migrate_drops_a_mod_on_request) {
  run_json("migrate game.mks --mods mods/famine -o new.mks", 4);
  run_json("migrate game.mks --mods mods --drop-mod tolls -o new.mks");
  const ProcessResult info = run_json("info new.mks");
  BOOST_TEST(info.has_output("granary"));
  BOOST_TEST(!info.has_output("traffic"));
  BOOST_TEST(!info.has_output("tolls"));
  BOOST_TEST(!info.has_output("bandits"));
  run_json("run realm --load new.mks --mods mods --steps 40");
}

BOOST_AUTO_TEST_CASE(a_file_made_with_a_cosmetic_mod_replays_without_it) {
  write_file("mods/tint/mod.json",
             R"({"name": "tint", "version": "1", "cosmetic": true, "module": "t.wat",
    "columns": [{"table": "countries", "name": "tint", "type": "u8"}],
    "formulas": [{"name": "f", "table": "countries", "every": "day",
                  "inputs": [{"random": "r", "below": 9}], "outputs": [{"column": "tint", "type": "u8"}]}]})");
  write_file("mods/tint/t.wat", R"((func (export "f") (param i32) (result i32) local.get 0))");
  BOOST_TEST(run_json(run_arguments + " --record tinted.mkr --save tinted.mks")
                 .get_string("fingerprint") == fingerprint);
  run_shell("rm -r mods/tint");
  BOOST_TEST(run_json("replay tinted.mkr --mods mods").get_string("fingerprint") == fingerprint);
  run_json("run realm --load tinted.mks --mods mods --steps 1");
}

BOOST_AUTO_TEST_CASE(the_c_mod_has_one_fingerprint_for_all_compiler_options,
                     *boost::unit_test::precondition(has_clang)) {
  for (const std::string options :
       {"-O0", "-O3 -mbulk-memory -mnontrapping-fptoint -Wl,--stack-first",
        "-O2 -mmultivalue -Xclang -target-abi -Xclang experimental-mv"}) {
    const ProcessResult built =
        run_shell(use_clang +
                  "cd mods/famine && clang --target=wasm32 -nostdlib -Wl,--no-entry "
                  "famine.c -o famine.wasm " +
                  options);
    BOOST_REQUIRE_MESSAGE(built.exit_code == 0, built.err);
    BOOST_TEST(run_json(run_arguments).get_string("fingerprint") == fingerprint);
  }
}

BOOST_AUTO_TEST_CASE(the_modding_guide_produces_a_replayable_recording,
                     *boost::unit_test::precondition(has_clang)) {
  const ProcessResult result = run_shell(
      use_clang + R"(block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`/!p}" ')" MKA_SOURCE_DIR
                  R"(/docs/modding.md'; }
    set -e; mkdir fame; block json >fame/mod.json; block c >fame/fame.c; block sh >steps; . ./steps)");
  BOOST_TEST(result.exit_code == 0, result.err);
  BOOST_TEST(result.has_output("spouse,fame"));
  BOOST_TEST(run_json("replay year.mkr --mods fame").get_integer("steps_checked") == 365);
  BOOST_TEST(run_json("replay year.mkr", 4).has_output("fame"));
}

BOOST_AUTO_TEST_CASE(no_command_overwrites_a_mod) {
  for (const std::string& command :
       {run_arguments + " --save", run_arguments + " --record",
        std::string("replay game.mkr --mods mods --save"),
        std::string("migrate game.mks --mods mods -o"), std::string("corpus verify . --junit"),
        std::string("bisect game.mkr --mods mods --html")}) {
    for (const char* file : {" mods/tolls/tolls.wat", " mods/famine/mod.json"}) {
      BOOST_TEST(run_json(command + file, 2).has_output("overwrite an input"));
    }
  }
  BOOST_TEST(run_json(run_arguments + " --save mods/game.mks").get_string("fingerprint") ==
             fingerprint);
}

BOOST_AUTO_TEST_CASE(each_game_is_listed_with_its_compatible_mods) {
  const auto require_only_realm_modded = [&] {
    const ProcessResult result = run_json("games --mods mods");
    for (std::size_t game = 0; game < result.get_size("games"); ++game) {
      const std::string key = "games/" + std::to_string(game);
      BOOST_TEST(result.get_size(key + "/mods") ==
                 (result.get_string(key + "/name") == "realm" ? 2U : 0U));
    }
  };
  require_only_realm_modded();
  run_shell(R"(sed -i '/"game"/d' mods/tolls/mod.json)");
  require_only_realm_modded();
  run_json("games --mods nowhere", 5);
  write_file("mods/tolls/mod.json", "{");
  run_json("games --mods mods", 2);
}

BOOST_AUTO_TEST_CASE(a_mod_that_the_save_lacks_is_named) {
  run_json("run realm --set size=4 --steps 1 --mods mods/famine --save one.mks");
  for (const char* command : {"run realm --steps 1 --load", "migrate --dry-run"}) {
    BOOST_TEST(
        run_json(command + std::string(" one.mks --mods mods")).has_output("--accept-mod tolls"));
    BOOST_TEST(
        !run_json(command + std::string(" game.mks --mods mods")).has_output("is not loaded"));
  }
  BOOST_TEST(!run_json("migrate one.mks --dry-run --mods mods --accept-mod tolls")
                  .has_output("is not loaded"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::mods_test

#endif
