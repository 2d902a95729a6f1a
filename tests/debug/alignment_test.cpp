// The rules that name a write, on synthetic logs.

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <functional>
#include <mka/internal/diff/debug.hpp>
#include <random>
#include <string>
#include <vector>

#include "debug/omission.hpp"
#include "debug/stack_frames.hpp"

namespace mka::test::write_alignment_test {
namespace {

/// A line of a game, which replaces the cell's value with the result of `update`.
struct Statement {
  std::size_t line = 0;
  std::function<std::uint64_t(std::uint64_t)> update;
  std::string function = "tick";
};
using Program = std::vector<Statement>;

Statement make_addition(std::size_t line, std::uint64_t amount) {
  return {line, [amount](std::uint64_t value) { return value + amount; }};
}
Statement make_assignment(std::size_t line, std::uint64_t constant) {
  return {line, [constant](std::uint64_t /*value*/) { return constant; }};
}
Statement make_draw(std::size_t line) {
  return {line, [](std::uint64_t value) { return value * 6'364'136'223'846'793'005U + 1; }};
}

CellHistory run_program(const Program& program, const std::string& module = "game") {
  CellHistory history{.initial_value = {7, "7"}, .build = {{module}}};
  for (const Statement& statement : program) {
    const StackFrame frame{statement.function, "game.cpp", statement.line};
    history.writes.push_back(
        {{statement.update(*history.get_final_value().raw), ""}, {frame}, frame});
  }
  return history;
}

WriteDifference align_programs(const Program& a, const Program& b) {
  return align_writes(run_program(a), run_program(b), false);
}

std::optional<std::size_t> find_omission(const Program& replayed, const Program& recorded) {
  diff::CellTrace cell;
  cell.type = Type::u64;
  return diff::find_omitted_write(run_program(replayed), cell,
                                  *run_program(recorded).get_final_value().raw,
                                  [&](std::size_t index) {
                                    Program rest = replayed;
                                    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(index));
                                    return run_program(rest).get_final_value().raw;
                                  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(write_alignment)

BOOST_AUTO_TEST_CASE(an_inserted_write_is_found_in_random_programs) {
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      std::mt19937 random(seed);
      const auto make_statement = [&](std::size_t line) {
        return seed % 2 == 0 ? make_draw(line) : make_addition(line, line);
      };
      Program reference;
      for (std::size_t count = random() % 12; count > 0; --count)
        reference.push_back(make_statement(1 + random() % 4));
      Program faulty = reference;
      const std::size_t index = random() % (reference.size() + 1);
      faulty.insert(faulty.begin() + static_cast<std::ptrdiff_t>(index), make_statement(99));

      const WriteDifference extra = align_programs(reference, faulty);
      BOOST_TEST((extra.verdict == WriteVerdict::extra));
      BOOST_TEST(extra.indices[1] == index);
      const WriteDifference missing = align_programs(faulty, reference);
      BOOST_TEST((missing.verdict == WriteVerdict::missing));
      BOOST_TEST(missing.indices[0] == index);
      if (seed % 2 == 0) {
        BOOST_TEST((reference.empty() || !find_omission(faulty, reference)));
      } else {
        BOOST_TEST((find_omission(faulty, reference) == index));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(stores_that_one_compiler_has_merged_are_not_differences) {
  const auto add = [](std::size_t line, std::uint64_t amount) {
    return Statement{line, make_addition(line, amount).update, "function" + std::to_string(line)};
  };
  const WriteDifference difference = align_writes(
      run_program({add(1, 1), add(2, 2), add(3, 1), add(3, 1), add(4, 5)}, "unoptimised"),
      run_program({add(2, 3), add(3, 2), add(4, 6)}, "optimised"), false);
  BOOST_TEST((difference.verdict == WriteVerdict::different));
  BOOST_TEST(difference.indices[1] == 2U);
}

BOOST_AUTO_TEST_CASE(an_extra_write_of_an_unchanged_value_is_not_the_cause) {
  const WriteDifference difference = align_programs({}, {make_addition(1, 0), make_addition(2, 5)});
  BOOST_TEST((difference.verdict == WriteVerdict::extra));
  BOOST_TEST(difference.indices[1] == 1U);
}

BOOST_AUTO_TEST_CASE(draws_on_different_branches_name_no_write) {
  BOOST_TEST(
      (align_programs({make_draw(1), make_draw(9)}, {make_draw(2), make_draw(3), make_draw(9)})
           .verdict == WriteVerdict::ambiguous));
}

BOOST_AUTO_TEST_CASE(without_source_files_draws_are_told_apart_by_function_only) {
  const CellHistory a = run_program({make_draw(10)}, "old");
  Statement sound = make_draw(30);
  BOOST_TEST((align_writes(a, run_program({make_draw(20), sound}, "new"), false).verdict ==
              WriteVerdict::ambiguous));
  sound.function = "play_sound";
  const WriteDifference difference =
      align_writes(a, run_program({sound, make_draw(20)}, "new"), false);
  BOOST_TEST((difference.verdict == WriteVerdict::extra));
  BOOST_TEST(difference.indices[1] == 0U);
}

BOOST_AUTO_TEST_CASE(a_gap_before_the_difference_names_no_write) {
  CellHistory b = run_program({make_addition(1, 1), make_addition(2, 1)});
  b.gap_index = 1;
  BOOST_TEST((align_writes(run_program({make_addition(1, 1)}), b, false).verdict ==
              WriteVerdict::incomplete));
}

BOOST_AUTO_TEST_CASE(equal_logs_name_no_write) {
  BOOST_TEST((align_programs({make_assignment(1, 3)}, {make_assignment(1, 3)}).verdict ==
              WriteVerdict::not_reproduced));
}

BOOST_AUTO_TEST_CASE(an_extra_write_is_named_although_a_later_one_overwrites_it) {
  const WriteDifference difference =
      align_programs({make_assignment(2, 3), make_assignment(3, 4)},
                     {make_assignment(1, 9), make_assignment(2, 3), make_assignment(3, 9)});
  BOOST_TEST((difference.verdict == WriteVerdict::extra));
  BOOST_TEST(difference.indices[1] == 0U);
}

BOOST_AUTO_TEST_CASE(an_omission_is_named_only_if_it_is_unique) {
  const Statement income = make_addition(1, 10);
  BOOST_TEST((find_omission({income, make_assignment(2, 99)}, {income}) == 1U));
  BOOST_TEST(!find_omission({income, make_addition(2, 10)}, {income}));
}

BOOST_AUTO_TEST_CASE(a_generator_that_stays_in_a_register_has_no_omitted_write) {
  const CellHistory history = run_program({make_draw(1), make_draw(2)});
  diff::CellTrace cell;
  cell.type = Type::u64;
  // The second draw does not read the restored value.
  BOOST_TEST(!diff::find_omitted_write(
      history, cell, *history.writes[0].value.raw,
      [&](std::size_t index) { return history.writes[1 - index].value.raw; }));
}

BOOST_AUTO_TEST_CASE(function_names_lose_their_templates_and_parameters) {
  const auto get_name = [](const std::string& signature) {
    return diff::parse_backtrace("#0  " + signature + " (...) at /a (b)/c.cpp:7\n").at(0).function;
  };
  BOOST_TEST(get_name("(anonymous namespace)::draw<std::pair<int, long> >") == "draw");
  BOOST_TEST(get_name("void game::Unit<3>::hit<int>(int) const") == "game::Unit::hit");
  BOOST_TEST(get_name("define(Game&)::{lambda(State&)#1}::operator()(State&) const") ==
             "define::lambda");
  BOOST_TEST(get_name("define(Game&)::$_0::operator()(State&) const") == "define::lambda");
  BOOST_TEST(get_name("operator()") == "lambda");
  BOOST_TEST(get_name("Fixed::operator<<=(int)") == "Fixed::operator<<=");
  BOOST_TEST(get_name("roll(int) [clone .isra.0]") == "roll");
  BOOST_TEST(diff::parse_backtrace("#0  f (...) at /a (b)/c.cpp:7\n").at(0).format_source() ==
             "/a (b)/c.cpp:7");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::write_alignment_test
