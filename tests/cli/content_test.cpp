#include <boost/test/unit_test.hpp>
#include <mka/detail/state/cell.hpp>

#include "cli/program.hpp"

namespace mka::test::content_test {
namespace {

struct TradeDataFixture : ProgramFixture {
  TradeDataFixture() {
    write_file(
        "provinces.csv",
        "name,terrain,people,produces,roads\nport,coast,5000,salt,farm\nfarm,plains,900,rye,\n");
    write_file("goods.csv", "name,price,demand\nsalt,2.5,0.1\nrye,1,0.2\n");
  }

  const std::string run_with_data_files =
      "run trade --set provinces=provinces.csv --set goods=goods.csv";
};

BOOST_FIXTURE_TEST_SUITE(content, TradeDataFixture)

BOOST_AUTO_TEST_CASE(a_save_of_the_first_release_runs_in_the_second) {
  run_json("run trade --set release=1 --steps 100 --save one.mks --record one.mkr");
  const ProcessResult migrated = run_mka("migrate one.mks -o two.mks");
  for (const char* note : {"tea", "upper_vale", "silk (replaced by wool)"}) {
    BOOST_TEST(migrated.has_output(note), note);
  }
  const ProcessResult before = run_json("show one.mks provinces harbour");
  const ProcessResult after = run_json("show two.mks provinces harbour");
  BOOST_TEST(before.get_string("columns/produces") == "silk");
  BOOST_TEST(after.get_string("columns/produces") == "wool");
  BOOST_TEST(after.get_string("columns/price[iron]") == before.get_string("columns/price[iron]"));
  BOOST_TEST(after.get_integer("columns/price[tea]") == 12);
  BOOST_TEST(run_json("show two.mks provinces vale").get_integer("columns/people") == 4000);
  const ProcessResult upper = run_json("show two.mks provinces upper_vale");
  BOOST_TEST(upper.get_string("columns/terrain") == "hills");
  BOOST_TEST(upper.get_size("relations/road") == 4U);

  const std::string direct =
      run_json("run trade --load one.mks --steps 60 --record on.mkr").get_string("fingerprint");
  BOOST_TEST(run_json("run trade --load two.mks --steps 60").get_string("fingerprint") == direct);
  run_json("replay on.mkr --threads 2");
  BOOST_TEST(run_mka("replay one.mkr").has_output("content goods"));
  BOOST_TEST(
      run_mka("diff one.mks two.mks").has_output("provinces.people, row vale: 6000 -> 4000"));
}

BOOST_AUTO_TEST_CASE(migrate_accepts_the_replacement_that_the_load_error_suggests) {
  run_json(run_with_data_files + " --steps 5 --save old.mks");
  write_file("goods.csv", "name,price,demand\nrye,1,0.2\n");
  write_file(
      "provinces.csv",
      "name,terrain,people,produces,roads\nport,coast,5000,rye,farm\nfarm,plains,900,rye,\n");
  const ProcessResult rejected = run_mka("run trade --load old.mks");
  BOOST_TEST(rejected.exit_code == 4);
  BOOST_TEST(rejected.has_output("'salt', which is still used by provinces.produces (1 row)"));
  BOOST_TEST(rejected.has_output("--replace TABLE:OLD=NEW"));
  run_json("migrate old.mks --replace goods=rye -o new.mks", 2);
  const std::string replace = "migrate old.mks --replace goods:salt=rye -o new.mks";
  const ProcessResult discarding = run_mka(replace);
  BOOST_TEST(discarding.exit_code == 4);
  BOOST_TEST(discarding.has_output("provinces.stock[salt]"));
  BOOST_TEST(discarding.has_output("--drop-row TABLE:NAME"));
  run_json(replace + " --merge provinces.stock --drop-row goods:salt");
  const ProcessResult before = run_json("show old.mks provinces port");
  const ProcessResult after = run_json("show new.mks provinces port");
  BOOST_TEST(after.get_string("columns/produces") == "rye");
  const auto get_stock = [](const ProcessResult& province, const std::string& good) {
    return parse_cell(Type::fixed, province.get_string("columns/stock[" + good + "]")).value();
  };
  BOOST_TEST(get_stock(before, "salt") > 0U);
  BOOST_TEST(get_stock(after, "rye") == get_stock(before, "rye") + get_stock(before, "salt"));
}

BOOST_AUTO_TEST_CASE(subcommands_accept_and_print_row_and_element_names) {
  run_json("run trade --steps 40 --save a.mks --record a.mkr");
  run_json(
      "patch a.mks --set 'provinces.price[tea]:moor=77' --set provinces.produces:moor=tea -o "
      "b.mks");
  const ProcessResult diff = run_mka("diff a.mks b.mks");
  BOOST_TEST(diff.has_output("provinces.price[tea], row moor: "));
  BOOST_TEST(diff.has_output("provinces.produces, row moor: wool -> tea"));
  BOOST_TEST(run_mka("show a.mks provinces mars").has_output("has no row 'mars'"));
  BOOST_TEST(
      run_mka("patch a.mks --set provinces.produces:moor=jam -o c.mks").has_output("no row 'jam'"));

  const ProcessResult csv = run_mka("export b.mks --table provinces --columns produces,price");
  BOOST_TEST(csv.out.starts_with("row_name,produces,price[wool],price[grain],price[tea],"));
  BOOST_TEST(csv.has_output("\nmoor,tea,"));
  BOOST_TEST(run_json("export b.mks --table provinces").get_integer("rows/6/price[tea]") == 77);
  BOOST_TEST(run_mka("export a.mkr --table goods --every 20").has_output("\n20,1,grain,"));

  const ProcessResult trace = run_json("trace a.mkr 'provinces.price[tea]:moor'");
  BOOST_TEST(trace.get_string("start") == "12");
  BOOST_TEST(trace.get_string("changes/0/by") == "market");

  run_json("run trade --steps 40 --record bad.mkr --poke '30:provinces.stock[iron]:vale:1'");
  const ProcessResult bisect = run_json("bisect bad.mkr", 1);
  BOOST_TEST(bisect.get_string("column") == "stock[iron]");
  BOOST_TEST(bisect.get_string("key") == "vale");
}

BOOST_AUTO_TEST_CASE(commands_retain_row_names_when_rerecorded) {
  const std::string fields = R"({"name":"Ann","cargo":"silk","route":["harbour","vale","forest"]})";
  write_file("orders.jsonl", R"({"step":5,"command":"dispatch","fields":)" + fields + "}");
  run_shell("mkdir games");
  run_json("run trade --set release=1 --steps 6 --commands orders.jsonl --record games/one.mkr");
  BOOST_TEST(run_mka("commands games/one.mkr").has_output(fields + R"(,"outcome":"accepted")"));
  BOOST_TEST(run_mka("run trade --commands orders.jsonl")
                 .has_output("'silk', which is not a row of goods"));
  const auto run_dispatch = [&](const std::string& name, int expected_exit_code) {
    write_file("odd.jsonl", R"({"step":1,"command":"dispatch","fields":{"name":)" + name +
                                R"(,"cargo":"WOOL","route":["Harbour","vale"]}})");
    return run_json("run trade --steps 1 --commands odd.jsonl", expected_exit_code);
  };
  run_dispatch(R"("null")", 0);
  BOOST_TEST(run_dispatch("null", 2).has_output("is null"));
  run_json("corpus update games");
  BOOST_TEST(
      run_mka("commands games/one.mkr")
          .has_output(R"("wool","route":["harbour","vale","forest"]},"outcome":"accepted")"));
}

BOOST_AUTO_TEST_CASE(patching_a_map_requires_both_keys_if_one_is_ambiguous) {
  std::string orders;
  for (const std::string good : {"iron", "wool"}) {
    orders += R"({"step":1,"command":"set_tariff","fields":{"province":"vale","good":")" + good +
              R"(","percent":25}})" + "\n";
  }
  write_file("orders.jsonl", orders);
  run_json("run trade --steps 1 --commands orders.jsonl --save a.mks");
  const std::string patch = "patch a.mks -o b.mks --set provinces@tariff.value:";
  BOOST_TEST(run_json(patch + "vale=0.5", 2).has_output("several rows"));
  run_json(patch + "vale,wool=0.5");
  BOOST_TEST(run_mka("diff a.mks b.mks").has_output("wool"));
}

BOOST_AUTO_TEST_CASE(salvage_matches_rows_of_the_older_save_by_name) {
  run_json(run_with_data_files + " --steps 5 --save old.mks");
  run_json("run trade --load old.mks --steps 5 --save same.mks");
  write_file(
      "provinces.csv",
      "name,terrain,people,produces,roads\nfarm,plains,900,rye,\nport,coast,5000,salt,farm\n");
  run_json("run trade --load old.mks --steps 5 --save other.mks");
  // Corrupt every 20th byte in turn, until `check` reports the block of provinces.people.
  const auto recover_population = [&](const std::string& name) {
    const std::string intact = read_file(name);
    for (std::size_t offset = 16; offset < intact.size(); offset += 20) {
      std::string bytes = intact;
      bytes[offset] = static_cast<char>(~bytes[offset]);
      write_file("corrupt.mks", bytes);
      if (!run_mka("check corrupt.mks").has_output("provinces.people")) continue;
      run_json("salvage corrupt.mks --older old.mks -o recovered.mks");
      return run_json("show recovered.mks provinces port").get_integer("columns/people");
    }
    return std::int64_t{-1};
  };
  BOOST_TEST(recover_population("same.mks") == 5000);
  BOOST_TEST(recover_population("other.mks") == 0);
}

BOOST_AUTO_TEST_CASE(csv_dialects_parse_to_the_same_content) {
  run_json(run_with_data_files + " --steps 10 --record plain.mkr");
  for (const char* goods :
       {"\xEF\xBB\xBFname,price,demand\r\n\r\n salt , 2.5 ,0.1\r\n\"rye\",1,0.2\r\n,,\r\n",
        "# Prices\rDemand;Name;Price;Note\r0,1;salt;2,5;white\r0,2;rye;1"}) {
    write_file("goods.csv", goods);
    run_json("replay plain.mkr");
  }
}

BOOST_AUTO_TEST_CASE(an_invalid_data_file_is_rejected_with_its_line_number) {
  const auto expect_data_error = [&](const std::string& goods, const char* expected_message) {
    write_file("goods.csv", goods);
    const ProcessResult result = run_mka(run_with_data_files);
    BOOST_TEST(result.exit_code == 2);
    BOOST_TEST(result.has_output(expected_message), result.err);
  };
  expect_data_error("", "goods.csv has no rows");
  expect_data_error("name,price\nrye,1\n",
                    "goods.csv, line 1: the header must name the column 'demand'");
  expect_data_error("name,price,demand\n\nrye,one,1\n", "line 3: 'one' is not a valid amount");
  expect_data_error("name,price,demand\nrye,1,1\nrye,1,1\n", "line 3: 'rye' is a duplicate name");
  expect_data_error("name,price,demand\nrye bread,1,1\n",
                    "line 2: 'rye bread' is not a valid name");
  expect_data_error("name,price,demand\nrye,1,1,1\n", "line 2: the row has more cells");
  expect_data_error("name,price,demand\nrye,1,1\n",
                    "provinces.csv, line 2: there is no good 'salt'");
  expect_data_error(std::string("n\0a\0", 4), "UTF-16");
  BOOST_TEST(run_mka("run trade --set goods=missing.csv").exit_code == 5);
  BOOST_TEST(run_mka("run trade --set goods=notes.txt").has_output("not a local .csv file"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::content_test
