#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <mka/save/save.hpp>

#include "cli/program.hpp"
#include "export/battle.hpp"

namespace mka::test::support_test {
namespace {

struct SaveFixture : ProgramFixture {
  SaveFixture() {
    run_json("run realm --set size=8 --set step=month --steps 108 --save old.mks");
    fingerprint =
        run_json("run realm --load old.mks --steps 12 --save new.mks").get_string("fingerprint");
  }

  void write_truncated_save(const std::string& name) const {
    write_file(name, read_file("new.mks").substr(0, read_file("new.mks").size() / 2));
  }

  std::string fingerprint;
};

BOOST_FIXTURE_TEST_SUITE(support, SaveFixture)

BOOST_AUTO_TEST_CASE(info_names_the_game_date_and_tables) {
  const ProcessResult info = run_json("info new.mks");
  BOOST_TEST(info.get_string("game") == "realm");
  BOOST_TEST(info.get_integer("step") == 120);
  BOOST_TEST(info.get_string("fingerprint") == fingerprint);
  BOOST_TEST(info.get_string("tables/0/name") == "provinces");
  BOOST_TEST(run_mka("info new.mks --columns").has_output("fertility"));
  BOOST_TEST(!read_file("new.mks").contains(get_path("").string()));
}

BOOST_AUTO_TEST_CASE(every_subcommand_rejects_a_missing_empty_truncated_or_foreign_file) {
  write_file("empty.mks", "");
  write_file("foreign.mks", "Dear support, my game won't load.");
  write_truncated_save("cut.mks");
  for (const std::string command :
       {"info $f", "check $f", "show $f pops 0", "export $f --table pops", "diff new.mks $f",
        "patch $f --set pops.size:0=1 -o out.mks", "migrate $f -o out.mks"}) {
    for (const std::string file : {"missing.mks", "empty.mks", "foreign.mks", "cut.mks"}) {
      const ProcessResult result = run_shell("f=" + file + "; mka " + command);
      BOOST_TEST(result.exit_code == (file == "missing.mks" ? 5 : 3), command << " " << file);
      BOOST_TEST(result.has_output(file));
    }
  }
  BOOST_TEST(!has_file("out.mks"));
}

BOOST_AUTO_TEST_CASE(check_reports_each_file_status_and_the_newest_valid_save) {
  write_truncated_save("cut.mks");
  write_file("zero.MKS", std::string(4'096, '\0'));
  write_file("notes.txt", "hello");
  run_shell("touch old.mks");
  const ProcessResult result = run_json("check .", 3);
  BOOST_REQUIRE_EQUAL(result.get_size("files"), 4U);
  BOOST_TEST(result.get_string("files/0/verdict") == "truncated");
  BOOST_TEST(result.get_string("files/1/verdict") == "ok");
  BOOST_TEST(result.get_string("files/3/verdict") == "zero-filled");
  BOOST_TEST(result.get_string("newest_good") == "./new.mks");
  BOOST_TEST(run_json("check notes.txt", 3).get_string("files/0/verdict") == "not-mka");
  BOOST_TEST(run_mka("check old.mks new.mks").exit_code == 0);
  BOOST_TEST(run_shell("mkdir none && mka check none").exit_code == 2);
}

BOOST_AUTO_TEST_CASE(a_truncated_save_is_recovered_and_resumed) {
  write_truncated_save("cut.mks");
  const ProcessResult result = run_json("salvage cut.mks --older old.mks -o rescued.mks");
  BOOST_TEST(result.get_string("exact") == "false");
  BOOST_TEST(result.get_size("notes") > 0U);
  BOOST_TEST(
      run_json("run realm --load rescued.mks --steps 24 --save later.mks").get_integer("step") ==
      144);
  BOOST_TEST(run_json("info later.mks").get_string("salvaged") == "true");
}

BOOST_AUTO_TEST_CASE(the_newest_valid_save_is_not_on_a_discarded_branch) {
  run_json("run realm --load old.mks --steps 2 --save back.mks");
  run_shell("touch new.mks");
  const ProcessResult result = run_json("check .");
  BOOST_TEST(result.get_string("newest_good") == "./back.mks");
  BOOST_TEST(result.get_string("campaigns/0/abandoned/0") == "./new.mks");
  write_file("back.mks", read_file("back.mks").substr(0, 9'000));
  BOOST_TEST(run_json("check .", 3).get_string("newest_good") == "./old.mks");
  run_json("run realm --load new.mks --steps 1 --save again.mks");
  BOOST_TEST(run_json("check .", 3).get_string("newest_good") == "./again.mks");
}

BOOST_AUTO_TEST_CASE(two_campaigns_with_one_seed_each_have_a_newest_valid_save) {
  run_json("run realm --set size=8 --set step=month --steps 1 --save twin.mks");
  const ProcessResult result = run_json("check .");
  BOOST_TEST(result.get_string("campaigns/0/newest_good") == "./new.mks");
  BOOST_TEST(result.get_string("campaigns/1/newest_good") == "./twin.mks");
}

BOOST_AUTO_TEST_CASE(only_an_exact_recovery_can_be_the_newest_valid_save) {
  write_truncated_save("cut.mks");
  run_shell("mv new.mks tail.txt; echo >>tail.txt; mkdir out; mv tail.txt cut.mks out");
  run_json("salvage out/cut.mks -o lossy.mks");
  BOOST_TEST(run_json("check .").get_string("newest_good") == "./old.mks");
  run_json("salvage out/tail.txt -o exact.mks");
  BOOST_TEST(run_json("check .").get_string("newest_good") == "./exact.mks");
}

BOOST_AUTO_TEST_CASE(a_stale_temporary_file_does_not_fail_the_directory_check) {
  write_truncated_save(".mka-0123456789abcdef.tmp");
  BOOST_TEST(run_json("check .").get_size("leftovers") == 1U);
}

BOOST_AUTO_TEST_CASE(a_recording_with_crlf_conversion_is_recovered_exactly) {
  run_json("run realm --load old.mks --steps 12 --record a.mkr");
  std::string text;
  for (const char byte : read_file("a.mkr")) text += byte == '\n' ? "\r\n" : std::string(1, byte);
  write_file("text.mkr", text);
  BOOST_TEST(run_json("check text.mkr", 3).has_output("CRLF"));
  BOOST_TEST(run_json("salvage text.mkr -o b.mkr").get_string("exact") == "true");
  BOOST_TEST(run_json("replay b.mkr").get_string("fingerprint") == fingerprint);
}

BOOST_AUTO_TEST_CASE(no_command_overwrites_an_input) {
  const std::string before = read_file("new.mks");
  run_shell("ln -s new.mks link.mks; ln new.mks hard.mks");
  for (const std::string command : {"patch new.mks --set pops.size:0=1", "migrate new.mks",
                                    "salvage new.mks", "salvage old.mks --older new.mks"}) {
    for (const char* output : {"./new.mks", "link.mks", "hard.mks"}) {
      BOOST_TEST(run_mka(command + " -o " + output).has_output("overwrite"));
    }
  }
  BOOST_CHECK(read_file("new.mks") == before);
}

BOOST_AUTO_TEST_CASE(show_finds_live_and_archived_entities) {
  const ProcessResult province = run_json("show new.mks provinces 20");
  BOOST_TEST(province.get_size("relations/borders") > 1U);
  const ProcessResult country = run_json("show new.mks countries 0");
  BOOST_TEST(country.has_key("variables/prestige/0/value"));
  BOOST_TEST(run_json("show new.mks countries " + country.get_string("id")).get_integer("row") ==
             0);
  const std::string deleted_id = run_json("show new.mks characters@archive 0").get_string("id");
  BOOST_TEST(run_json("show new.mks characters " + deleted_id).get_string("archived") == "true");
  const std::string waiting = run_json("show new.mks timers@truce_ends 0").get_string("columns/a");
  BOOST_TEST(run_json("show new.mks countries " + waiting).has_key("timers/truce_ends/0/due"));
  for (const std::string invalid : {"pops 999999", "pops 1v999", "pops x", "nothing 0"}) {
    BOOST_TEST(run_mka("show new.mks " + invalid).exit_code == 2);
  }
}

BOOST_AUTO_TEST_CASE(a_patched_cell_is_the_one_difference) {
  run_json("patch new.mks --set countries.treasury:1=-12.5 -o rich.mks");
  const ProcessResult diff = run_json("diff new.mks rich.mks", 1);
  BOOST_REQUIRE_EQUAL(diff.get_size("details"), 1U);
  BOOST_TEST(diff.get_string("details/0/b") == "-12.5");
  BOOST_TEST(!diff.has_key("warnings"));
  BOOST_TEST(run_json("diff new.mks new.mks").get_string("identical") == "true");
  BOOST_TEST(run_mka("diff old.mks new.mks").has_output("the steps differ"));

  run_json("patch new.mks --set pops.province:0=90 -o moved.mks");
  BOOST_TEST(run_json("diff new.mks moved.mks", 1).get_size("details") == 1U);
}

BOOST_AUTO_TEST_CASE(patch_has_the_same_result_with_copied_and_rewritten_blocks) {
  run_json("run scale --set pops=40000 --steps 3 --save big.mks");
  const std::string patch =
      "patch big.mks --set pops.wealth:39999=1 --set pops.wealth:7=2 --set pops.wealth:7=3 ";
  const std::string copied = run_json(patch + "-o copied.mks").get_string("fingerprint");
  BOOST_TEST(copied == run_json(patch + "--compact -o rewritten.mks").get_string("fingerprint"));
  run_json("check copied.mks");
  BOOST_TEST(run_json("diff big.mks copied.mks", 1).get_size("details") == 2U);

  std::string bytes = read_file("big.mks");
  bytes[bytes.size() / 2] ^= 1;
  write_file("big.mks", bytes);
  run_json(patch + "-o bad.mks", 3);
  BOOST_TEST(!has_file("bad.mks"));
}

BOOST_AUTO_TEST_CASE(attachments_are_listed_and_preserved) {
  Workers workers(1);
  const Attachments menu{{title_attachment, "Rome"}};
  write_save(Save(get_path("new.mks")), get_path("menu.mks"), workers, {.attachments = menu});
  BOOST_TEST(run_json("info menu.mks").get_string("attachments/0/name") == "title");
  for (const std::string command : {"patch --set pops.size:0=1", "migrate", "salvage"}) {
    run_json(command + " -o out.mks menu.mks");
    BOOST_CHECK(Save(get_path("out.mks")).read_attachments() == menu);
  }
  run_json("run realm --load menu.mks --steps 2 --save later.mks");
  BOOST_CHECK(Save(get_path("later.mks")).read_attachments() == menu);
}

BOOST_AUTO_TEST_CASE(patch_requires_force_for_bytes_that_only_the_game_can_check) {
  Workers workers(1);
  write_save(make_battle_state(), get_path("battle.mks"), workers);
  BOOST_TEST(
      run_json("patch battle.mks --set units.blob:0=00ff -o out.mks", 2).has_output("--force"));
  BOOST_TEST(
      run_json("patch battle.mks --set units.blob:0=00ff -o out.mks --force").has_key("warnings"));
  BOOST_TEST(!run_json("patch battle.mks --set units.name:0=Eve -o out.mks").has_key("warnings"));
}

BOOST_AUTO_TEST_CASE(patch_prints_the_value_that_it_stored) {
  const ProcessResult result =
      run_json("patch new.mks --set countries.treasury:1=0.1234567891 -o out.mks");
  BOOST_TEST(result.get_string("changes/0/new") ==
             run_json("diff new.mks out.mks", 1).get_string("details/0/b"));
  BOOST_TEST(result.get_string("changes/0/new") != "0.1234567891");
}

BOOST_AUTO_TEST_CASE(diff_does_not_report_a_corrupt_copy_as_identical) {
  std::string bytes = read_file("new.mks");
  bytes[bytes.size() / 3] ^= 1;
  write_file("copy.mks", bytes);
  BOOST_TEST(run_mka("diff new.mks copy.mks").exit_code == 3);
}

BOOST_AUTO_TEST_CASE(patch_rejects_edits_that_would_not_load) {
  for (const std::string edit : {"countries.tax:0=256", "countries.tax:0", "countries.tax:99=1",
                                 "countries.capital:0=99999", "countries.id:0=5v5", "pops.nope:0=1",
                                 "characters.court:0=99v1", "pops@slots.generation:0=9"}) {
    BOOST_TEST(run_mka("patch new.mks -o out.mks --set " + edit).exit_code == 2, edit);
  }
  BOOST_TEST(!has_file("out.mks"));
}

BOOST_AUTO_TEST_CASE(export_writes_one_line_per_row_and_escapes_text) {
  run_json(
      "patch new.mks -o odd.mks --set 'provinces.name:0==HYPERLINK(\"a,b\")' "
      "--set \"provinces.name:1=$(printf '\\033[2J')\"");
  const std::string csv = run_mka("export odd.mks --table provinces").out;
  BOOST_TEST(csv.starts_with("name,owner,"));
  BOOST_TEST(std::ranges::count(csv, '\n') ==
             1 + run_json("info odd.mks").get_integer("tables/0/rows"));
  BOOST_TEST(csv.contains("\n\"'=HYPERLINK(\"\"a,b\"\")\","));
  const ProcessResult first =
      run_shell("mka export odd.mks --table provinces --format JSONL | head -1");
  BOOST_TEST(first.get_string("name") == "=HYPERLINK(\"a,b\")");
  BOOST_TEST(run_json("export odd.mks --table provinces").get_string("rows/0/name") ==
             first.get_string("name"));
  BOOST_TEST(!run_mka("show odd.mks provinces 1").has_output("\033"));
  BOOST_TEST(run_mka("export odd.mks --table provinces --format xml").exit_code == 2);
}

BOOST_AUTO_TEST_CASE(migrate_does_not_change_a_current_state_and_a_dry_run_writes_nothing) {
  BOOST_TEST(run_json("migrate new.mks --dry-run -o out.mks").get_string("migrated") == "false");
  BOOST_TEST(!has_file("out.mks"));
  BOOST_TEST(run_json("migrate new.mks -o out.mks --compact").get_string("fingerprint") ==
             fingerprint);
  BOOST_TEST(read_file("out.mks").size() < read_file("new.mks").size());
  run_json("run realm --load new.mks --steps 0 --save small.mks --compact");
  BOOST_TEST(run_json("info small.mks").get_string("tables") ==
             run_json("info out.mks").get_string("tables"));
  run_json("migrate new.mks -o same.mks");
  BOOST_CHECK(read_file("same.mks") == read_file("new.mks"));
  BOOST_TEST(run_mka("migrate new.mks").exit_code == 2);
  BOOST_TEST(run_mka("migrate new.mks --dry-run --drop-mod nothing").exit_code == 2);
}

BOOST_AUTO_TEST_CASE(a_failed_write_preserves_the_existing_save) {
  const std::string before = read_file("old.mks");
  BOOST_TEST(run_shell("ulimit -f 8; mka migrate new.mks -o old.mks").exit_code == 5);
  BOOST_CHECK(read_file("old.mks") == before);
  BOOST_TEST(run_shell("ls -A").out == "new.mks\nold.mks\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::support_test
