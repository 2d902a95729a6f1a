#ifndef _WIN32

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mka/error.hpp>
#include <mka/internal/process.hpp>
#include <string>

namespace process_test {

namespace {

using namespace mka::detail;
using namespace std::chrono_literals;

constexpr auto process_timeout = 60s;

std::string read_all(Channel& channel) {
  std::string text;
  std::array<char, 64> buffer{};
  while (const std::size_t read_count = channel.read(std::as_writable_bytes(std::span(buffer)))) {
    text.append(buffer.data(), read_count);
  }
  return text;
}

std::string exchange_text(Channel& channel, const std::string& text) {
  channel.write(std::as_bytes(std::span(text)));
  channel.close_output();
  return read_all(channel);
}

std::string run_for_exit_status(const ProcessOptions& options) {
  return Process(options).wait(process_timeout).value().to_string();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(processes)

BOOST_AUTO_TEST_CASE(exit_codes_and_signals_are_distinguished) {
  BOOST_TEST(run_for_exit_status({.shell_line = "exit 3"}) == "exit code 3");
  BOOST_TEST(run_for_exit_status({.arguments = {"sh", "-c", "exit 137"}}) == "exit code 137");
  BOOST_TEST(run_for_exit_status({.arguments = {"sh", "-c", "kill -KILL $$"}}) == "signal 9");
}

BOOST_AUTO_TEST_CASE(the_exit_code_is_known_while_sigchld_is_ignored) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  BOOST_TEST(run_for_exit_status({.shell_line = "exit 3"}) == "exit code 3");
  BOOST_TEST((std::signal(SIGCHLD, before) == SIG_IGN));
}

BOOST_AUTO_TEST_CASE(arguments_and_variables_are_passed_verbatim) {
  const std::string argument = "it's $a \"b\"";
  Process child(
      {.shell_line = "printf %s " + quote_for_shell(argument) + "; printf %s \"$HOME\" >&2",
       .environment = {{"HOME", "=x y"}},
       .output = ProcessOutput::captured,
       .errors = ProcessOutput::captured});
  BOOST_TEST(child.stop(process_timeout).value().is_success());
  BOOST_TEST(child.get_captured_output() == argument + "=x y");
}

BOOST_AUTO_TEST_CASE(captured_output_is_bounded_and_never_blocks_the_child) {
  Process child({.shell_line = "head -c 3000000 /dev/zero", .output = ProcessOutput::captured});
  BOOST_TEST(child.stop(process_timeout).value().is_success());
  BOOST_TEST(child.get_captured_output().size() == Process::max_captured_bytes);
}

BOOST_AUTO_TEST_CASE(the_extra_channel_leaves_the_standard_streams_free) {
  Process child({.shell_line = "set -- $LINK; tr a b </dev/fd/$1 >/dev/fd/$2; cat",
                 .input = ProcessInput::piped,
                 .output = ProcessOutput::piped,
                 .channel_variable = "LINK"});
  child.write(std::as_bytes(std::span("aa", 2)));
  child.close_output();
  BOOST_TEST(exchange_text(*child.get_pipes(), "aaa") == "aaa");
  BOOST_TEST(read_all(child) == "bb");
}

BOOST_AUTO_TEST_CASE(an_inherited_channel_can_be_acquired_once) {
  std::array<int, 2> ends{};
  BOOST_REQUIRE(pipe(ends.data()) == 0);
  setenv("LINK", (std::to_string(ends[0]) + " " + std::to_string(ends[1])).c_str(), 1);
  const auto channel = acquire_inherited_channel("LINK");
  BOOST_REQUIRE(channel);
  BOOST_TEST(exchange_text(*channel, "round") == "round");
  BOOST_TEST(!acquire_inherited_channel("LINK"));
}

// In these two, the pipe ends only when the grandchild that holds it has ended.
BOOST_AUTO_TEST_CASE(stopping_ends_the_grandchildren) {
  Process child({.shell_line = "(echo; sleep 60; echo on) & wait", .output = ProcessOutput::piped});
  std::array<std::byte, 1> first{};
  BOOST_TEST(child.get_pipes()->read(first) == 1U);
  BOOST_TEST(!child.wait(10ms));
  BOOST_TEST(!child.stop());
  BOOST_TEST(read_all(*child.get_pipes()) == "");
}

BOOST_AUTO_TEST_CASE(children_end_with_a_parent_that_is_killed) {
  std::array<int, 2> ends{};
  BOOST_REQUIRE(pipe(ends.data()) == 0);
  const pid_t parent = fork();
  if (parent == 0) {
    dup2(ends[1], STDOUT_FILENO);
    Process({.shell_line = "(echo; sleep 60; echo on) & wait"}).wait(process_timeout);
    std::_Exit(0);
  }
  close(ends[1]);
  char character = 0;
  BOOST_TEST(read(ends[0], &character, 1) == 1);
  kill(parent, SIGKILL);
  waitpid(parent, nullptr, 0);
  BOOST_TEST(read(ends[0], &character, 1) == 0);
  close(ends[0]);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace process_test

#endif
