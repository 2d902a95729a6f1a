// The options of `compare`, and programs whose descriptions, parts or exit codes differ.

#include <algorithm>
#include <format>
#include <map>
#include <random>

#include "watch/compare_runner.hpp"

namespace mka::test::compare_test {

BOOST_FIXTURE_TEST_SUITE(compare_ignoring, CompareRunner)

BOOST_AUTO_TEST_CASE(an_ignored_column_may_differ) {
  const ProcessResult result = compare_sides("", "hp=3", 0, "--ignore units.hp");
  BOOST_TEST(result.get_integer("steps_checked") == 10);
  BOOST_TEST(result.get_string("ignored") == R"(["units.hp"])");
}

BOOST_AUTO_TEST_CASE(a_later_difference_is_reported_without_the_ignored_column) {
  const ProcessResult result = compare_sides("", "gold=2 hp=5", 1, "--ignore world.gold");
  BOOST_TEST(result.get_integer("step") == 5);
  BOOST_TEST(result.get_size("columns") == 1U);
  BOOST_TEST(result.get_string("key") == "id 11");
  BOOST_TEST(result.get_integer("replayed") == 92);
  BOOST_TEST(result.get_string("system") == "units");
}

BOOST_AUTO_TEST_CASE(a_name_covers_its_members_and_lists) {
  compare_sides("", "x=2 y=3", 0, "--ignore units.position");
  compare_sides("", "hp=2 order=3", 0, "--ignore units");
  compare_sides("", "x=2 order=3", 0, "--ignore units.position.x --ignore units@orders");
  BOOST_TEST(compare_sides("", "x=2 y=3", 1, "--ignore units.position.x").get_integer("step") == 3);
}

BOOST_AUTO_TEST_CASE(rows_whose_key_is_ignored_are_matched_by_index) {
  const ProcessResult result =
      compare_sides("", "id=2 hp=5", 1, "--ignore units.id --ignore units@orders.owner");
  BOOST_TEST(format_column(result) == "units.hp");
  BOOST_TEST(result.get_integer("row") == 1);
  BOOST_TEST(result.get_integer("recorded") == 95);
}

BOOST_AUTO_TEST_CASE(a_name_that_matches_nothing_is_an_error) {
  for (const std::string name : {"units.h", "unit", "units.", "''", "hp"}) {
    for (const char* arguments : {"", "hp=3"}) {
      BOOST_TEST(compare_sides("", arguments, 2, "--ignore " + name).has_output("units.hp"), name);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_name_may_belong_to_any_watch) {
  compare_sides("menu=0", "menu=0 hp=3", 0, "--ignore units.hp");
  const ProcessResult result = compare_sides("menu=0", "menu=2", 1, "--ignore units.hp");
  BOOST_TEST(format_column(result) == "world.cursor");
}

BOOST_AUTO_TEST_CASE(ignoring_every_column_is_an_error) {
  BOOST_TEST(compare_sides("", "", 2, "--ignore world --ignore units").has_output("every column"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(compare_continuing, CompareRunner)

BOOST_AUTO_TEST_CASE(each_column_gets_the_step_of_its_injected_fault) {
  const std::map<std::string, std::string> columns{{"gold", "world.gold"},
                                                   {"blip", "world.mood"},
                                                   {"hp", "units.hp"},
                                                   {"x", "units.position.x"},
                                                   {"y", "units.position.y"}};
  record_game("a.mkr");
  std::mt19937 random(1);
  for (int round = 0; round < 6; ++round) {
    std::string faults;
    std::map<std::string, std::int64_t> expected_steps;
    for (const auto& [fault, column] : columns) {
      const auto step = static_cast<std::int64_t>(1 + random() % 14);
      faults += std::format(" {}={}", fault, step);
      if (step <= 10) expected_steps[column] = step;
    }
    BOOST_TEST_INFO_SCOPE(faults);
    const ProcessResult result =
        compare_sides(round % 2 == 0 ? "" : "a.mkr", faults, 1, "--continue");
    BOOST_TEST(result.get_integer("steps_checked") == 10);
    BOOST_TEST(result.get_integer("step") == result.get_integer("first_differences/0/step"));
    BOOST_TEST_REQUIRE(result.get_size("first_differences") == expected_steps.size());
    for (std::size_t index = 0; index < expected_steps.size(); ++index) {
      const std::string entry = std::format("first_differences/{}/", index);
      BOOST_TEST(result.get_integer(entry + "step") ==
                 expected_steps.at(format_column(result, entry)));
    }
  }
}

BOOST_AUTO_TEST_CASE(runs_that_become_equal_again_still_fail) {
  BOOST_TEST(compare_sides("", "blip=4", 1, "--continue").get_integer("step") == 4);
  BOOST_TEST(compare_sides("", "", 0, "--continue").get_size("first_differences") == 0U);
}

BOOST_AUTO_TEST_CASE(a_crash_after_the_divergence_leaves_the_results_so_far) {
  const ProcessResult result = compare_sides("", "gold=2 hp=4 fail=6", 1, "--continue");
  BOOST_TEST(result.get_size("first_differences") == 2U);
  BOOST_TEST(result.get_string("interruption").contains("after step 5"));
}

BOOST_AUTO_TEST_CASE(it_continues_into_later_watches) {
  const ProcessResult result = compare_sides("menu=0", "menu=2 hp=7", 1, "--continue");
  BOOST_TEST(result.get_integer("watch") == 1);
  BOOST_TEST(result.get_integer("first_differences/1/watch") == 2);
  BOOST_TEST(result.get_integer("first_differences/1/step") == 7);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(compare_descriptions, CompareRunner)

BOOST_AUTO_TEST_CASE(columns_and_tables_of_one_side_are_listed) {
  const ProcessResult result = compare_sides("", "with=bonus", 0);
  BOOST_TEST(result.get_size("unshared") == 2U);
  BOOST_TEST(format_column(result, "unshared/0/") == "world.bonus");
  BOOST_TEST(result.get_string("unshared/1/table") == "ghosts");
  BOOST_TEST(result.get_string("unshared/1/reason") == "only_in_b");
  BOOST_TEST(result.get_size("warnings") == 1U);
}

BOOST_AUTO_TEST_CASE(a_shared_column_is_analyzed_at_any_index) {
  for (const bool is_extended_first : {false, true}) {
    const ProcessResult result = is_extended_first ? compare_sides("with=bonus", "hp=5", 1)
                                                   : compare_sides("", "with=bonus hp=5", 1);
    BOOST_TEST(format_column(result) == "units.hp");
    BOOST_TEST(result.get_size("columns") == 1U);
    BOOST_TEST(result.get_integer("recorded") == 95);
    BOOST_TEST(result.get_integer("replayed") == 92);
    BOOST_TEST(result.get_string("system") == "units");
  }
}

BOOST_AUTO_TEST_CASE(cells_with_another_meaning_are_not_compared) {
  for (const auto& [variant, reason] :
       {std::pair{"wide", "type"}, {"keyless", "key"}, {"swapped", "numbering"}}) {
    const ProcessResult result = compare_sides("", std::format("with={}", variant), 0);
    BOOST_TEST(result.get_string("unshared/0/reason") == reason);
  }
}

BOOST_AUTO_TEST_CASE(sides_without_a_shared_column_fail) {
  BOOST_TEST(compare_sides("only=gold", "only=coins", 4).has_output("share no column"));
  compare_sides("only=gold", "", 2, "--ignore world.gold");
  BOOST_TEST(compare_sides("only=gold", "with=renamed", 4).has_output("'other'"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(compare_parts, CompareRunner)

BOOST_AUTO_TEST_CASE(equal_states_pass_whatever_their_parts) {
  compare_sides("parts=aMb", "parts=SaMMMb unmarked=1", 0);
}

BOOST_AUTO_TEST_CASE(the_faulty_part_is_named_after_extra_parts) {
  const ProcessResult result = compare_sides("parts=MabN", "parts=MMMaSbN gold=3 part=5", 1);
  BOOST_TEST(result.get_string("system") == "b");
}

BOOST_AUTO_TEST_CASE(no_part_but_the_faulty_one_is_ever_named) {
  std::mt19937 random(2);
  int named_count = 0;
  for (int round = 0; round < 20; ++round) {
    std::array<std::string, 2> parts{"abcd", "abcd"};
    if (round % 2 == 0) std::swap(parts[1][random() % 4], parts[1][1]);
    for (std::string& letters : parts) {
      for (auto count = random() % 3; count > 0; --count)
        letters.insert(random() % letters.size(), 1, "MS"[random() % 2]);
    }
    const char faulty_part = "abcd"[random() % 4];
    const std::string faulty =
        std::format("parts={} gold=2 part={}", parts[1], parts[1].find(faulty_part));
    const ProcessResult result = compare_sides("parts=" + parts[0], faulty, 1);
    if (!result.has_key("system")) continue;
    ++named_count;
    BOOST_TEST(result.get_string("system") == std::string(1, faulty_part),
               parts[0] << " against " << faulty);
  }
  BOOST_TEST(named_count >= 10);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(compare_ends, CompareRunner)

BOOST_AUTO_TEST_CASE(programs_may_end_with_the_same_exit_code) {
  const ProcessResult result = compare_sides("exit=3", "exit=3", 0);
  BOOST_TEST(result.get_integer("sides/1/exit_code") == 3);
  BOOST_TEST(result.get_string("warnings/0").contains("exit code 3"));
  compare_sides("exit=3", "exit=3 hp=4", 1);
}

BOOST_AUTO_TEST_CASE(different_or_unexpected_exit_codes_fail) {
  compare_sides("exit=3", "exit=4", 5);
  compare_sides("", "exit=3", 5);
  compare_sides("exit=3", "exit=3", 5, "--exit-code 0");
  compare_sides("", "", 5, "--exit-code 3");
}

BOOST_AUTO_TEST_CASE(programs_that_crash_alike_fail) {
  for (const char* arguments : {"abort=4", "fail=4", "throw=4", "exit=139"}) {
    BOOST_TEST_INFO_SCOPE(arguments);
    BOOST_TEST(run_shell(std::format("ulimit -c 0; mka compare 'compared-game {}'", arguments))
                   .exit_code == 5);
  }
  run_json("compare 'compared-game; exit 3'", 5);
}

BOOST_AUTO_TEST_CASE(programs_that_fail_alike_before_their_first_tick_fail) {
  compare_sides("ticks=0 exit=3", "ticks=0 exit=3", 2);
  compare_sides("throw=1", "throw=1", 2, "--exit-code 1");
}

BOOST_AUTO_TEST_CASE(a_step_count_requires_that_many_ticks_of_each_side) {
  BOOST_TEST(compare_sides("", "hp=6", 0, "--steps 5").get_integer("steps_checked") == 5);
  compare_sides("", "hp=5", 1, "--steps 5");
  compare_sides("", "ticks=4", 1, "--steps 5");
  compare_sides("", "", 2, "--steps 11");
  compare_sides("", "", 2, "--steps 0");
}

BOOST_AUTO_TEST_CASE(an_exit_code_is_rejected_with_a_step_count) {
  BOOST_TEST(compare_sides("exit=3", "exit=3", 2, "--steps 10 --exit-code 0")
                 .has_output("cannot be checked"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::compare_test
