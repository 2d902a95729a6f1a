#include "commands/junit.hpp"

#include <format>

#include "platform/terminal.hpp"

namespace mka::cli {
namespace {

/// XML forbids most control characters, so they are escaped as for a terminal.
std::string escape_xml_attribute(std::string_view text) {
  std::string escaped;
  for (const char character : escape_for_terminal(text)) {
    const bool is_markup = std::string_view("&<>\"").contains(character);
    escaped += is_markup ? std::format("&#{};", int{character}) : std::string(1, character);
  }
  return escaped;
}

}  // namespace

void write_junit(const Path& path, std::string_view suite, std::span<const TestCase> cases,
                 const Advisor& advisor) {
  std::string body;
  std::size_t failure_count = 0;
  double seconds = 0;
  for (const TestCase& test : cases) {
    body += std::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                        escape_xml_attribute(test.group), escape_xml_attribute(test.name),
                        test.seconds);
    body += test.failure
                ? std::format(">\n      <failure message=\"{}\"/>\n    </testcase>\n",
                              escape_xml_attribute(advisor.add_command_hint(*test.failure).what()))
                : "/>\n";
    failure_count += test.failure ? 1 : 0;
    seconds += test.seconds;
  }
  const std::string xml =
      std::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                  escape_xml_attribute(suite), cases.size(), failure_count, seconds, body);
  AtomicFile file(path);
  file.append(std::as_bytes(std::span(xml)));
  file.commit();
}

}  // namespace mka::cli
