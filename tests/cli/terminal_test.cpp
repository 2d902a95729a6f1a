#include "platform/terminal.hpp"

#include <boost/test/unit_test.hpp>

namespace terminal_test {

using mka::cli::escape_for_terminal;

BOOST_AUTO_TEST_SUITE(terminal)

BOOST_AUTO_TEST_CASE(valid_utf8_is_not_escaped) {
  BOOST_TEST(escape_for_terminal("Ærø 王 🏰 a\\b") == "Ærø 王 🏰 a\\b");
}

BOOST_AUTO_TEST_CASE(control_characters_and_invalid_utf8_are_escaped) {
  BOOST_TEST(escape_for_terminal("\x1b[2J\r\n") == "\\x1b[2J\\x0d\\x0a");
  BOOST_TEST(escape_for_terminal("\xc2\x9b") == "\\xc2\\x9b");
  BOOST_TEST(escape_for_terminal("\xe2\x81\xa9") == "\\xe2\\x81\\xa9");
  BOOST_TEST(escape_for_terminal("\xc0\xaf\xff\xe7\x8e") == "\\xc0\\xaf\\xff\\xe7\\x8e");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace terminal_test
