// Formula inputs, outputs, limits and traps.

#include <boost/test/unit_test.hpp>
#include <format>
#include <map>
#include <mka/detail/core/random_stream.hpp>
#include <tuple>

#include "code.hpp"
#include "mods/mod_fixture.hpp"

namespace mka::test::running_test {
namespace {

using Values = std::vector<std::uint64_t>;

const std::filesystem::path tasks_directory = MKA_SOURCE_DIR "/tests/mods/trials";
const std::map<std::string, mods::Backend> all_backends{
    {"", mods::Backend::compiled_in},
    {"compile", mods::Backend::compiled_on_demand},
    {"interpret", mods::Backend::interpreted}};

// In the order of the table in trials.wat.
enum Task : std::uint8_t {
  mutate_state,
  spin,
  recurse,
  load_word,
  divide,
  truncate,
  halt,
  grow,
  fill,
  nan,
  store_word,
  copy,
  wrong_signature,
  null
};

struct TaskFixture : ModFixture {
  World make_task_world(int rows, const WorldOptions& options = {.threads = 1}) const {
    return {make_catalog(tasks_directory).create("lab", {{"rows", std::to_string(rows)}}), 1,
            options};
  }

  static void set_task(World& world, std::size_t row, int task, std::uint32_t amount) {
    probe_of(world).poke(world.schema().column_named("cells", "task"), row, task);
    probe_of(world).poke(world.schema().column_named("cells", "amount"), row, amount);
  }

  /// Expects the same outcome on every backend: `expected` is a hex result, or a trap's message.
  void expect_task_result(int task, std::uint32_t amount, const std::string& expected) const {
    for (const auto& backend : all_backends) {
      select_backend(backend.first.c_str());
      World world = make_task_world(3);
      set_task(world, 1, task, amount);
      BOOST_TEST_CONTEXT("task " << task << ", amount " << amount << ", backend '" << backend.first
                                 << "'") {
        if (expected.starts_with("0x")) {
          world.step();
          const Values results = read_column(world, "cells", "answer");
          BOOST_TEST(std::format("{:#x}", results[1]) == expected);
          BOOST_TEST(results[2] == 15U, "the next row starts from the initial state");
        } else {
          expect_error([&] { world.step(); }, "(row 1 of cells), the formula " + expected,
                       ErrorKind::game);
        }
      }
    }
  }
};

BOOST_FIXTURE_TEST_SUITE(running, TaskFixture)

BOOST_AUTO_TEST_CASE(the_environment_selects_each_backend) {
  const mods::Mod mod = mods::read_all_mods({tasks_directory}).at(0);
  for (const auto& [name, backend] : all_backends) {
    select_backend(name.c_str());
    BOOST_CHECK(mods::load_code(mod, {})->get_backend() == backend);
  }
  mods::Mod changed = mod;
  ++changed.hash;
  select_backend("");
  BOOST_CHECK(mods::load_code(changed, {})->get_backend() == mods::Backend::compiled_on_demand);
}

BOOST_AUTO_TEST_CASE(no_global_or_memory_outlives_a_row) {
  for (const auto& backend : all_backends) {
    select_backend(backend.first.c_str());
    World world = make_task_world(3'000, {.threads = 3});
    world.step();
    world.step();
    BOOST_TEST(read_column(world, "cells", "answer") == Values(3'000, 15));
  }
}

// These boundaries are part of a mod's semantics. Changing one would change which recordings
// replay.
BOOST_AUTO_TEST_CASE(limits_trigger_at_the_same_instruction_on_every_backend) {
  expect_task_result(spin, 166'650, "0x1");
  expect_task_result(spin, 166'651, "ran more than 1000000 instructions");
  expect_task_result(recurse, 254, "0xfe");
  expect_task_result(recurse, 255, "nested calls more than 256 deep");
  expect_task_result(fill, 121, "0x9");
  expect_task_result(fill, 122, "ran more than");
  expect_task_result(grow, 1, "0xffffffffffffffff");
}

BOOST_AUTO_TEST_CASE(access_past_the_declared_memory_size_traps) {
  expect_task_result(load_word, 12, "0x5");
  expect_task_result(load_word, 65'528, "0x0");
  expect_task_result(store_word, 65'524, "0x1");
  expect_task_result(copy, 65'532, "0x5");
  for (const int task : {load_word, store_word, copy}) {
    expect_task_result(task,
                       task == load_word    ? 65'529
                       : task == store_word ? 65'525
                                            : 65'533,
                       "accessed memory out of bounds");
    expect_task_result(task, 0xffff'fffc, "accessed memory out of bounds");
  }
}

BOOST_AUTO_TEST_CASE(each_trap_has_its_own_message) {
  expect_task_result(divide, 0, "divided by zero");
  expect_task_result(divide, 0xffff'ffff, "overflowed an integer");
  expect_task_result(truncate, 0x7fc0'0000, "overflowed an integer");
  expect_task_result(halt, 0, "trapped on 'unreachable'");
  for (const int task : {+wrong_signature, +null, 1'000})
    expect_task_result(task, 0, "called a null or wrongly typed");
}

BOOST_AUTO_TEST_CASE(every_observable_nan_is_canonical) {
  expect_task_result(nan, 0, "0x7ff8000000000000");
}

BOOST_AUTO_TEST_CASE(a_failure_names_the_first_row_on_any_thread_count) {
  const std::vector<std::tuple<Task, std::uint32_t, std::string>> failures{
      {spin, 0, "ran more than"}, {recurse, 1'000'000, "nested calls"}, {halt, 0, "trapped"}};
  for (const auto& backend : all_backends) {
    select_backend(backend.first.c_str());
    for (const auto& [task, amount, expected_message] : failures) {
      for (const unsigned threads : {1U, 2U, 8U}) {
        World world = make_task_world(3'100, {.threads = threads, .schedule = threads});
        set_task(world, 1'500, task, amount);
        for (const std::size_t later : {1'501, 2'100, 3'099}) set_task(world, later, divide, 0);
        expect_error([&] { world.step(); },
                     "'attempt' of mod 'trials' failed in step 1: on entity 1500v1 (row 1500 of "
                     "cells), the formula " +
                         expected_message,
                     ErrorKind::game);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(inputs_come_from_columns_references_variables_the_clock_and_random_streams) {
  const std::vector<std::pair<std::string, std::string>> inputs{
      {format_column("task", "u32"), "i32"},
      {format_column("zone.bonus", "i16"), "i32"},
      {format_variable("zone.rent", "i64"), "i64"},
      {format_variable("world.era", "i64"), "i64"},
      {R"({"clock": "step"})", "i64"},
      {R"({"clock": "date"})", "i32"},
      {R"({"clock": "days"})", "i32"},
      {R"({"random": "luck", "below": 1000})", "i32"}};
  std::string columns, input_list, output_list, types, get_instructions;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const char* comma = index == 0 ? "" : ",";
    columns += std::format(R"({}{{"table": "cells", "name": "c{}", "type": "{}"}})", comma, index,
                           inputs[index].second);
    input_list += comma + inputs[index].first;
    output_list += comma + format_column(std::format("c{}", index), inputs[index].second);
    types += " " + inputs[index].second;
    get_instructions += std::format(" local.get {}", index);
  }
  write_mod("echo",
            "\"columns\": [" + columns + "], " + format_formula("cells", input_list, output_list),
            make_module_text(std::format("(param{0}) (result{0}){1}", types, get_instructions)));
  for (const char* backend : run_time_backends) {
    select_backend(backend);
    World game = make_world({.threads = 2}, 1'500);
    probe_of(game).poke(game.schema().column_named("cells", "task"), 1'300, 77);
    game.step();
    game.step();
    const core::RandomStream random_stream{1 ^ core::compute_stream_key("echo.luck", "cells"), 1};
    for (const std::uint32_t row : {0U, 127U, 128U, 1'300U, 1'499U}) {
      Values actual;
      for (std::size_t index = 0; index < inputs.size(); ++index)
        actual.push_back(read_column(game, "cells", std::format("c{}", index))[row]);
      const Values expected{row == 1'300 ? 77U : 0U,
                            0U - 10 * (row % 3 + 1),
                            100 + row % 3,
                            4,
                            1,
                            static_cast<std::uint32_t>(Date::of(1, 1, 2).days),
                            1,
                            random_stream.draw_uniform(make_id(row, 1), 0, 999)};
      BOOST_TEST(actual == expected, boost::test_tools::per_element());
    }
  }
}

BOOST_AUTO_TEST_CASE(an_input_behind_a_null_or_stale_id_is_zero) {
  write_mod(
      "chain",
      R"("columns": [{"table": "units", "name": "sum", "type": "i16"}], )" +
          format_formula("units",
                         format_column("boss.skill", "i8") + "," +
                             format_column("boss.boss.zone.bonus", "i16"),
                         format_column("sum", "i16")),
      make_module_text("(param i32 i32) (result i32) (i32.sub (i32.const 0) (i32.add (local.get 0) "
                       "(local.get 1)))"));
  for (const char* backend : run_time_backends) {
    select_backend(backend);
    World game = make_world();
    const auto step_and_read_sums = [&] {
      game.step();
      std::map<std::uint64_t, std::uint64_t> by_id;
      for (std::size_t row = 0; row < 4; ++row)
        by_id[read_column(game, "units", "id")[row]] = read_column(game, "units", "sum")[row];
      Values values;
      for (const auto& entry : by_id) values.push_back(entry.second);
      return values;
    };
    BOOST_TEST(step_and_read_sums() == (Values{1, 12, 23, 34}), boost::test_tools::per_element());
    BOOST_TEST(step_and_read_sums() == (Values{0, 2, 23, 34}), boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(a_variable_is_written_and_is_erased_when_zero) {
  write_mod(
      "count",
      R"("variables": [{"table": "zones", "name": "n", "type": "u8"},
                                      {"table": "zones", "name": "odd", "type": "flag"}], )" +
          format_formula("zones", format_variable("n", "u8"),
                         format_variable("n", "u8") + "," + format_variable("odd", "flag")),
      make_module_text(
          R"((param i32) (result i32 i32) (local.tee 0 (i32.add (local.get 0) (i32.const 128)))
                         (i32.shl (i32.and (local.get 0) (i32.const 128)) (i32.const 8)))"));
  for (const char* backend : run_time_backends) {
    select_backend(backend);
    World game = make_world();
    game.step();
    BOOST_TEST(read_column(game, "zones@n", "value") == Values(3, 128));
    BOOST_TEST(read_column(game, "zones@odd", "owner").size() == 3U);
    game.step();
    BOOST_TEST(read_column(game, "zones@n", "value").empty());
    BOOST_TEST(read_column(game, "zones@odd", "owner").empty());
  }
}

BOOST_AUTO_TEST_CASE(a_formula_is_planned_and_hashed_like_any_system) {
  const std::string increment =
      make_module_text("(param i32) (result i32) (i32.add (local.get 0) (i32.const 1))");
  write_mod("b_second",
            format_formula("cells", format_column("task", "u32"), format_column("amount", "u32")),
            increment);
  write_mod("a_first",
            format_formula("cells", format_column("task", "u32"), format_column("task", "u32")),
            increment);
  select_backend("compile");
  World one = make_world({.threads = 1}, 40'000);
  World many = make_world({.threads = 8, .schedule = 5}, 40'000);
  const Rules& rules = *one.rules();
  BOOST_TEST(rules.routines.back().mod == "b_second");
  BOOST_TEST(rules.plan.access_sets.back().stage == 1U);
  BOOST_CHECK(rules.plan.access_sets.back().reads ==
              std::vector{rules.schema.column_named("cells", "task")});
  for (int step = 0; step < 3; ++step) {
    one.step();
    many.step();
    BOOST_TEST(one.fingerprint() == many.fingerprint());
    BOOST_TEST(one.fingerprint() == compute_digest(one, one.workers()).fingerprint);
  }
  BOOST_TEST(read_column(many, "cells", "amount") == Values(40'000, 4));
}

BOOST_AUTO_TEST_CASE(a_cosmetic_mod_changes_no_fingerprint) {
  write_mod("tint",
            R"("cosmetic": true, "columns": [{"table": "units", "name": "glow", "type": "i8"}], )" +
                format_formula("units", format_column("skill", "i8"), format_column("glow", "i8")),
            make_module_text("(param i32) (result i32) (local.get 0)"));
  World tinted = make_world();
  World unmodded(Catalog{make_catalog().games}.create("lab"), 1);
  for (int step = 0; step < 3; ++step) {
    BOOST_TEST(tinted.fingerprint() == unmodded.fingerprint());
    tinted.step();
    unmodded.step();
  }
  BOOST_TEST(read_column(tinted, "units", "glow") == read_column(tinted, "units", "skill"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::running_test
