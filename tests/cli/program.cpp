#include "cli/program.hpp"

#include <sys/wait.h>

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <format>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace mka::test {
namespace {

using nlohmann::json;

json get_json_value(const std::string& out, const std::string& key) {
  return json::parse(out).at(json::json_pointer("/" + key));
}

}  // namespace

bool ProcessResult::has_output(std::string_view text) const {
  return out.contains(text) || err.contains(text);
}

bool ProcessResult::has_key(const std::string& key) const {
  return json::parse(out).contains(json::json_pointer("/" + key));
}

std::string ProcessResult::get_string(const std::string& key) const {
  const json value = get_json_value(out, key);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::int64_t ProcessResult::get_integer(const std::string& key) const {
  return get_json_value(out, key).get<std::int64_t>();
}

std::size_t ProcessResult::get_size(const std::string& key) const {
  return get_json_value(out, key).size();
}

ProgramFixture::ProgramFixture() { std::filesystem::create_directory(get_path("")); }

ProcessResult ProgramFixture::run_shell(const std::string& line) const {
  const std::string script = std::format(
      "cd '{}' && export PATH='{}':\"$PATH\" XDG_CACHE_HOME='{}' && exec >../out 2>../err && "
      "({}\n)",
      get_path("").string(), std::filesystem::path(MKA_PROGRAM).parent_path().string(),
      root_.get_path("cache").string(), line);
  const int status = std::system(script.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file("../out"),
          read_file("../err")};
}

ProcessResult ProgramFixture::run_json(const std::string& arguments, int expected_exit_code) const {
  ProcessResult result = run_mka(arguments + " --json");
  BOOST_REQUIRE_MESSAGE(result.exit_code == expected_exit_code,
                        "mka " << arguments << " exited with " << result.exit_code << ", not "
                               << expected_exit_code << ": " << result.out << result.err);
  BOOST_REQUIRE_EQUAL(result.get_integer("exit"), expected_exit_code);
  return result;
}

std::string ProgramFixture::read_file(const std::string& name) const {
  const std::ifstream file(get_path(name), std::ios::binary);
  BOOST_REQUIRE_MESSAGE(file, "cannot read " << name);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void ProgramFixture::write_file(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories(get_path(name).parent_path());
  std::ofstream(get_path(name), std::ios::binary) << bytes;
}

}  // namespace mka::test
