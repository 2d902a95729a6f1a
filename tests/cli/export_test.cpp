#include <boost/test/unit_test.hpp>

#include "program.hpp"

namespace mka::test::export_test {

BOOST_FIXTURE_TEST_SUITE(exporting, ProgramFixture)

BOOST_AUTO_TEST_CASE(a_fixed_point_value_is_exact_in_json) {
  run_json("run minimal --steps 1 --save a.mks");
  run_json("patch a.mks --set villages.grain:0=140737488355327.00002 -o b.mks");
  BOOST_TEST(run_json("show b.mks villages 0").has_output("\"grain\":140737488355327.00002"));
  BOOST_TEST(
      run_json("export b.mks --table villages").has_output("\"grain\":140737488355327.00002"));
}

BOOST_AUTO_TEST_CASE(a_history_exports_to_stdout_a_file_or_json) {
  run_json("run minimal --set villages=2 --steps 30 --record a.mkr --save a.mks");
  const std::string history =
      "export a.mkr --table villages --every 10 --from 10 --columns ' grain'";
  const std::string csv = run_mka(history).out;
  BOOST_TEST(csv.starts_with("step,row,grain\n10,0,"));
  BOOST_TEST(run_json(history + " -o a.csv").get_integer("rows_written") == 6);
  BOOST_TEST(read_file("a.csv") == csv);
  BOOST_TEST(run_json(history).get_string("rows/5/grain") ==
             run_json("show a.mks villages 1").get_string("columns/grain"));
  BOOST_TEST(run_mka("export a.mks --table villages --columns grain").out.starts_with("grain\n"));
  BOOST_TEST(run_mka("export a.mks --table villages --row-numbers").out.starts_with("row,"));
}

BOOST_AUTO_TEST_CASE(a_failed_history_export_prints_valid_json_and_writes_no_file) {
  run_json("run minimal --set villages=2 --steps 30 --poke 15:villages.grain:0:1 --record a.mkr");
  const ProcessResult result = run_json("export a.mkr --table villages --every 10", 1);
  BOOST_TEST(result.get_size("rows") == 4);
  BOOST_TEST(result.get_string("error/cause").contains("step 15"));
  run_json("export a.mkr --table villages --every 10 -o a.csv", 1);
  BOOST_TEST(!has_file("a.csv"));
}

BOOST_AUTO_TEST_CASE(conflicting_options_are_rejected) {
  run_json("run minimal --steps 1 --record a.mkr --save a.mks");
  const std::string save = read_file("a.mks");
  for (const std::string expected_message :
       {"a.mks", "a.mkr --table villages", "a.mks --table villages --to 1", "a.mks --format sqlite",
        "a.mks --format sqlite -o a.mks", "a.mks --format sqlite -o a.db --table villages",
        "a.mkr --table villages --every 0", "a.mks --table villages --columns nothing"}) {
    run_json("export " + expected_message, 2);
  }
  BOOST_TEST(read_file("a.mks") == save);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::export_test
