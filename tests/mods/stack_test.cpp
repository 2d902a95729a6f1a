// A module's stack use fits a 512 KiB thread, and its limit is the same on every backend.

#include <pthread.h>

#include <boost/test/unit_test.hpp>
#include <format>
#include <string>

#include "mods/mod_fixture.hpp"

namespace mka::test::stack_test {
namespace {

struct SmallStackFixture : ModFixture {
  /// The formula runs `body` unless its argument is zero.
  void write_recursion(const std::string& helpers, const std::string& body) const {
    write_mod("deep",
              format_formula("cells", format_column("task", "u32"), format_column("amount", "u32")),
              std::format(R"((memory 1) {}
                             (func $f (export "f") (param $n i32) (result i32)
                               (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
                               {} (local.get $n)))",
                          helpers, body));
  }

  /// Returns the step's error message, or an empty string.
  std::string step_on_small_thread(std::uint32_t depth) const {
    struct Job {
      World world;
      std::string error;
    } job{make_world({.threads = 1}, 1), ""};
    probe_of(job.world).poke(job.world.schema().column_named("cells", "task"), 0, depth);
    const auto run = [](void* argument) -> void* {
      try {
        static_cast<Job*>(argument)->world.step();
      } catch (const Error& error) {
        static_cast<Job*>(argument)->error = error.what();
      }
      return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{512} * 1'024);
    pthread_t thread{};
    BOOST_REQUIRE(pthread_create(&thread, &attributes, run, &job) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    return job.error;
  }

  void expect_max_depth(std::uint32_t depth, const std::string& expected_message) const {
    for (const char* backend : run_time_backends) {
      select_backend(backend);
      BOOST_TEST(step_on_small_thread(depth) == "");
      const std::string error = step_on_small_thread(depth + 1);
      BOOST_TEST(error.contains(expected_message), backend << ": '" << error << "'");
    }
  }
};

const std::string recursive_call = " (drop (call $f (i32.sub (local.get $n) (i32.const 1)))) ";
const std::string stack_overflow_message = "needed more than 384 KiB of stack";

/// Returns code that loads `count` values, which stay live across `middle`, and then stores them.
std::string format_live_values(int count, const std::string& middle) {
  std::string loads;
  std::string stores;
  for (int index = 0; index < count; ++index) {
    loads +=
        std::format("(i32.const {}) (i64.load (i32.const {})) ", 8 * (count - index), 8 * index);
    stores += "i64.store ";
  }
  return loads + middle + stores;
}

BOOST_FIXTURE_TEST_SUITE(stack, SmallStackFixture)

// These boundaries are part of a mod's semantics. Changing one would change which recordings
// replay.
BOOST_AUTO_TEST_CASE(values_live_across_a_call_are_counted) {
  write_recursion("", format_live_values(120, recursive_call));
  expect_max_depth(186, stack_overflow_message);
}

BOOST_AUTO_TEST_CASE(calls_with_many_results_are_counted) {
  const std::string sixteen = repeat_text(" i64", 16);
  write_recursion(std::format("(func $give (result{0}) {1}) (func $take (param{0}))", sixteen,
                              repeat_text("(i64.load (i32.const 0))", 16)),
                  repeat_text("call $give ", 60) + recursive_call + repeat_text("call $take ", 60));
  expect_max_depth(24, stack_overflow_message);
}

BOOST_AUTO_TEST_CASE(a_large_function_that_is_not_called_takes_no_stack) {
  write_recursion(
      "(func $touch (if (i32.load (i32.const 9000)) (then call $touch)))"
      "(func $large " +
          format_live_values(400, "call $touch ") + ")",
      "(if (i32.load (i32.const 9004)) (then call $large))" + recursive_call);
  expect_max_depth(256, "nested calls more than 256 deep");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::stack_test
