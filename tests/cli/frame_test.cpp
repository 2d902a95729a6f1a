#include <boost/test/unit_test.hpp>

#include "cli/program.hpp"

namespace frame_test {

BOOST_FIXTURE_TEST_SUITE(frame, mka::test::ProgramFixture)

BOOST_AUTO_TEST_CASE(prints_help_and_version) {
  BOOST_TEST(run_mka("--help").has_output("replay"));
  BOOST_TEST(run_mka("corpus verify --help").has_output("--junit"));
  BOOST_TEST(run_mka("--version").out.starts_with("mka "));
  BOOST_TEST(run_json("--version").get_string("version").starts_with("mka "));
}

BOOST_AUTO_TEST_CASE(a_usage_error_exits_with_2_and_prints_one_json_object) {
  for (const char* arguments : {"",
                                "frobnicate",
                                "corpus",
                                "run",
                                "run nothing",
                                "run minimal --bogus",
                                "run minimal extra",
                                "run minimal --steps -1",
                                "run minimal --steps 0x10",
                                "run minimal --steps 1.5",
                                "run minimal --steps ''",
                                "run minimal --seed 18446744073709551616",
                                "run minimal --threads 0",
                                "run minimal --to 1200-02-29",
                                "run minimal --to 1199-01-01",
                                "run minimal --steps 1 --to 1",
                                "run minimal --set villages",
                                "run minimal --save ''",
                                "run minimal --seed 1 --seed 2",
                                "run minimal --keyframes 5"}) {
    BOOST_TEST(run_json(arguments, 2).get_string("error/kind") == "usage");
    const auto text_result = run_mka(arguments);
    BOOST_TEST(text_result.exit_code == 2, arguments);
    BOOST_TEST(text_result.out.empty(), arguments);
    BOOST_TEST(text_result.err.starts_with("error: "), arguments);
  }
}

BOOST_AUTO_TEST_CASE(numbers_are_decimal_and_dates_are_steps) {
  BOOST_TEST(run_json("run minimal --steps 010").get_integer("step") == 10);
  BOOST_TEST(run_json("run minimal --to 1200-03-01").get_integer("step") == 59);
  BOOST_TEST(run_json("run minimal --to 59").get_string("date") == "1200-03-01");
}

BOOST_AUTO_TEST_CASE(a_failed_write_to_standard_output_is_exit_5) {
  for (const char* arguments :
       {"games >/dev/full", "games --json >/dev/full", "--help >/dev/full", "games >&-"}) {
    const auto result = run_mka(arguments);
    BOOST_TEST(result.exit_code == 5, arguments);
    BOOST_TEST(result.has_output("cannot write to standard output"), arguments);
  }
}

BOOST_AUTO_TEST_CASE(control_characters_in_a_file_name_are_escaped) {
  const std::string arguments = "replay \"$(printf 'a\\033[2J\\377.mkr')\"";
  const auto result = run_mka(arguments);
  BOOST_TEST(result.exit_code == 5, result.err);
  BOOST_TEST(result.has_output("a\\x1b[2J\\xff.mkr"), result.err);
  BOOST_TEST(!result.has_output("\x1b"), result.err);
  BOOST_TEST(run_json(arguments, 5).get_string("error/file").starts_with("a\x1b[2J"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace frame_test
