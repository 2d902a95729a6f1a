// Running the C compiler: progress, timeouts and concurrent loads.

#include <boost/test/unit_test.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>

#include "mods/mod_fixture.hpp"
#include "platform/compiler.hpp"

namespace mka::test::compiling_test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

struct CompilerFixture : ModFixture {
  CompilerFixture() {
    write_mod("a", format_formula("cells", "", format_column("task", "u32")),
              make_module_text("(result i32) (i32.const 7)"));
    mod = mods::read_all_mods({get_path("mods")}).at(0);
    select_backend("");
  }

  /// Sets MKA_CC to a script that counts its invocations, and runs `prologue` before it compiles.
  void install_compiler_script(const std::string& prologue) const {
    write_file("starts", "");
    write_file("cc", "#!/bin/sh\nprintf x >>'" + get_path("starts").string() + "'\n" + prologue +
                         "\nexec cc \"$@\"\n");
    fs::permissions(get_path("cc"), fs::perms::owner_all);
    setenv("MKA_CC", get_path("cc").c_str(), 1);
  }

  bool is_compiled(const mods::LoadListener& listener = {}) const {
    return mods::load_code(mod, listener)->get_backend() == mods::Backend::compiled_on_demand;
  }

  mods::Mod mod;
};

BOOST_FIXTURE_TEST_SUITE(compiling, CompilerFixture)

BOOST_AUTO_TEST_CASE(compile_succeeds_while_sigchld_is_ignored) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  BOOST_TEST(is_compiled());
  std::signal(SIGCHLD, before);
}

BOOST_AUTO_TEST_CASE(a_slow_compile_warns_once_and_reports_progress) {
  install_compiler_script("until [ -e '" + get_path("announced").string() +
                          "' ]; do sleep 0.05; done");
  std::vector<std::string> warnings;
  int progress_count = 0;
  const auto warn = [&](const std::string& text) {
    warnings.push_back(text);
    write_file("announced", "");
  };
  BOOST_TEST(is_compiled({.warn = warn, .on_progress = [&](auto...) { ++progress_count; }}));
  BOOST_REQUIRE(warnings.size() == 1U);
  BOOST_TEST(warnings[0].starts_with("mod 'a' is being compiled"));
  BOOST_TEST(progress_count > 0);
}

BOOST_AUTO_TEST_CASE(a_timed_out_compile_is_retried_only_on_request) {
  install_compiler_script("sleep 60");
  expect_error([&] { mods::compile_translation(mods::translate_mod(mod), {.timeout = 100ms}); },
               "timed out after", ErrorKind::system);
  install_compiler_script("");
  BOOST_TEST(!is_compiled());
  BOOST_TEST(fs::file_size(get_path("starts")) == 0U);
  select_backend("compile");
  BOOST_TEST(is_compiled());
  select_backend("");
  BOOST_TEST(is_compiled());
}

BOOST_AUTO_TEST_CASE(concurrent_loads_share_one_compile) {
  install_compiler_script("sleep 0.3");
  auto other = std::async(std::launch::async, [&] { return is_compiled(); });
  BOOST_TEST(is_compiled());
  BOOST_TEST(other.get());
  BOOST_TEST(fs::file_size(get_path("starts")) == 1U);
}

BOOST_AUTO_TEST_CASE(a_compile_removes_the_directory_of_an_interrupted_one) {
  BOOST_TEST(is_compiled());
  const fs::path entry = *fs::directory_iterator(get_path("cache/mods"));
  const fs::path work_directory = fs::path(entry).replace_extension("work");
  fs::remove(entry);
  for (const char* name : {"lock", "mod.so", "cc1.s"}) write_file(work_directory / name, "half");
  BOOST_TEST(is_compiled());
  BOOST_TEST(!fs::exists(work_directory));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::compiling_test
