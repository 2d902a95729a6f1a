#include <mka/internal/replay/command_text.hpp>
#include <random>

#include "libmka/small_games.hpp"

namespace command_text_test {

using namespace mka;
using namespace mka::test;

namespace {

const Schema schema{{}, {{"pay", {{"to", Type::id}, {"amount", Type::fixed}, {"days", Type::u8}}}}};
const std::string pay_line =
    R"({"step":3,"player":2,"sequence":0,"command":"pay","fields":{"to":"7v1","amount":1.5,"days":9}})";
const Command pay_command{2, 0, 0, {make_id(7, 1), 98'304, 9}};

std::string replace_first(std::string text, const std::string& old_text,
                          const std::string& new_text) {
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

std::string catch_parse_error(const std::string& line) {
  return catch_error_message(
      ErrorKind::usage, [&] { const CommandScript script(schema, pay_line + "\r\n\r\n" + line); });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(command_text)

BOOST_AUTO_TEST_CASE(values_of_every_type_round_trip_exactly) {
  std::mt19937_64 random(1);
  for (std::size_t number = 0; number < cell_type_traits.size(); ++number) {
    const auto type = static_cast<Type>(number);
    if (is_pooled(type)) continue;
    const Schema value_schema{{}, {{"set", {{"value", type}}}}};
    const std::uint64_t mask = get_cell_mask(type);
    std::vector<std::uint64_t> values{0, 1, mask, mask / 2, mask / 2 + 1, mask - 1};
    for (int count = 0; count < 500; ++count) values.push_back(random() >> count % 64 & mask);
    for (const std::uint64_t value : values) {
      const Command command{1, 2, 0, {value}};
      const std::string line = format_command_line(value_schema, 5, command, Outcome::rejected);
      BOOST_TEST_REQUIRE((CommandScript(value_schema, line).get_commands(5).front() == command),
                         line);
    }
  }
}

BOOST_AUTO_TEST_CASE(text_and_bytes_round_trip) {
  const Schema say{{}, {{"say", {{"text", Type::string}, {"to", Type::u8}, {"raw", Type::bytes}}}}};
  for (const std::string& contents :
       {std::string(), std::string(" \"a\"\r\n"), std::string("\xC3\xA9"), std::string("\xE9"),
        std::string("hex:41"), std::string(max_command_bytes / 2, '\0')}) {
    Command command{.fields = {0, 7}};
    set_field_contents(command, 0, contents);
    set_field_contents(command, 2, contents);
    BOOST_TEST((CommandScript(say, format_command_line(say, 1, command)).get_commands(1).front() ==
                command));
  }
}

BOOST_AUTO_TEST_CASE(bom_line_endings_comments_and_case_are_tolerated) {
  BOOST_TEST(format_command_line(schema, 3, pay_command) == pay_line);
  for (const std::string& text :
       {"\xEF\xBB\xBF" + pay_line + "\r\n", "\n \t\n  " + pay_line + "  \n\n",
        "# note\r" + pay_line + " // why\r",
        replace_first(pay_line, R"("command":"pay")", R"("Command" : " PAY ")"),
        replace_first(pay_line, "\"days\"", "\"DAYS\""), replace_first(pay_line, ":9", ":\"9\""),
        replace_first(pay_line, ":9", ":9.0"), replace_first(pay_line, "\"sequence\":0,", "")}) {
    const CommandScript script(schema, text);
    BOOST_TEST_REQUIRE(script.size() == 1U, text);
    BOOST_TEST((script.get_commands(3).front() == pay_command), text);
  }
}

BOOST_AUTO_TEST_CASE(a_number_with_an_exponent_has_its_exact_value) {
  const auto parse_value = [](Type type, const std::string& number) {
    const Schema value_schema{{}, {{"set", {{"value", type}}}}};
    const std::string line = R"({"step":1e0,"command":"set","fields":{"value":)" + number + "}}";
    return CommandScript(value_schema, line).get_commands(1).front().fields[0];
  };
  for (const Type type : {Type::u8, Type::i8, Type::u16, Type::i16, Type::u32, Type::i32, Type::u64,
                          Type::i64, Type::ref, Type::fixed, Type::f32, Type::f64}) {
    for (const char* number : {"1.2e+02", "12E1", "1200e-1", "0.012e4"}) {
      BOOST_TEST(parse_value(type, number) == parse_value(type, "120"), number);
    }
  }
  for (const Type type : {Type::fixed, Type::f32, Type::f64}) {
    BOOST_TEST(parse_value(type, "1e-05") == parse_value(type, "0.00001"));
    BOOST_TEST(parse_value(type, "-2.5e-05") == parse_value(type, "-0.000025"));
  }
  BOOST_TEST(parse_value(Type::fixed, "1e-05") == 1U);
  BOOST_TEST(parse_value(Type::fixed, "5e-324") == 0U);
  // Half of the smallest step rounds up, and anything below it down.
  BOOST_TEST(parse_value(Type::fixed, "7.62939453125e-06") == 1U);
  BOOST_TEST(parse_value(Type::fixed, "7.629394531249999e-06") == 0U);
  BOOST_TEST(parse_value(Type::u64, "1.8446744073709551615e+19") == get_cell_mask(Type::u64));
  BOOST_TEST(parse_value(Type::i8, "-1.28e2") == 0x80U);
  for (const char* number : {"1e-05", "2.56e2", "1e+300", "\"1e\"", "\"e1\"", "\"1e+-0\""}) {
    BOOST_TEST(
        contains(catch_error_message(ErrorKind::usage, [&] { parse_value(Type::u8, number); }),
                 "which is not a valid u8"));
  }
}

BOOST_AUTO_TEST_CASE(lines_may_come_in_any_order_of_steps) {
  const CommandScript script(schema, replace_first(pay_line, ":3", ":8") + "\n" +
                                         replace_first(pay_line, ":9", ":1") + "\n" + pay_line);
  BOOST_TEST(script.get_last_step() == 8U);
  BOOST_TEST_REQUIRE(script.get_commands(3).size() == 2U);
  BOOST_TEST((script.get_commands(3)[1] == pay_command));
  BOOST_TEST(script.get_commands(4).empty());
}

BOOST_AUTO_TEST_CASE(a_parse_error_names_the_line_and_field) {
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, ":9", ":256")),
                      "line 3: field 'days' is '256'"));
  BOOST_TEST(
      contains(catch_parse_error(replace_first(pay_line, ":9", ":1.5")), "field 'days' is '1.5'"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, "1.5", "\"1,5\"")),
                      "field 'amount' is '1,5'"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, ",\"days\":9", "")),
                      "field 'days' is missing"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, "days", "dais")),
                      "'dais'. Use one of: to, amount, days"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, "days", "To")),
                      "field 'To' is given twice"));
  BOOST_TEST(
      contains(catch_parse_error(replace_first(pay_line, "pay", "buy")), "no command 'buy'"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, ":3", ":0")), "field 'step' is 0"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, ":2", ":-1")), "field 'player'"));
  BOOST_TEST(contains(catch_parse_error(replace_first(pay_line, ":9", ":[9]")),
                      "field 'days' is not a scalar value"));
  BOOST_TEST(
      contains(catch_parse_error(replace_first(pay_line, ":9", ":9,")), "line 3: invalid JSON"));
  BOOST_TEST(contains(catch_parse_error(pay_line + pay_line), "line 3: invalid JSON"));
  BOOST_TEST(contains(catch_parse_error(pay_line + '\0' + pay_line), "line 3"));
  BOOST_TEST(contains(catch_parse_error(std::string(600'000, '[')),
                      "line 3: the line exceeds 524288 bytes"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace command_text_test
