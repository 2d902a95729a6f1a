// Validation of a struct that a formula returns through a pointer, as C does.

#include <boost/test/unit_test.hpp>
#include <string>
#include <string_view>

#include "discovery.hpp"
#include "mods/mod_fixture.hpp"

namespace mka::test::result_struct_test {
namespace {

/// By default, the outputs make the struct `{ int32_t task; float ratio; int64_t total; }`.
struct ResultStructFixture : ModFixture {
  void write_body(const std::string& body, const std::string& other_functions = "") const {
    write_mod("structs",
              R"("columns": [{"table": "cells", "name": "ratio", "type": "f32"},
                             {"table": "cells", "name": "total", "type": "i64"}], )" +
                  format_formula("cells", format_column("amount", "u32"), outputs),
              "(module (memory 1) (global (mut i32) (i32.const 4096)) " + other_functions +
                  R"((func (export "f") (param i32 i32) (local i32) )" + body + "))");
    select_backend("interpret");
  }

  void expect_rejected(const std::string& body, std::string_view message) const {
    write_body(body);
    expect_error([&] { make_catalog().create("lab"); }, message);
  }

  void expect_outputs(const std::string& body, const std::string& other_functions = "") const {
    write_body(body, other_functions);
    World game = make_world();
    game.step();
    BOOST_TEST(read_column(game, "cells", "task")[0] == 7U);
    BOOST_TEST(read_column(game, "cells", "total")[0] == 9U);
  }

  std::string outputs = format_column("task", "u32") + "," + format_column("ratio", "f32") + "," +
                        format_column("total", "i64");
  std::string fill_memory =
      "(i32.store (i32.const 64) (i32.const 7)) (i64.store (i32.const 72) (i64.const 9))";
  std::string copy_memory = "(memory.copy (local.get 0) (i32.const 64) (i32.const 16))";
  std::string store_task = "(i32.store (local.get 0) (i32.const 7))";
  std::string store_ratio = "(f32.store offset=4 (local.get 0) (f32.const 1))";
  std::string store_total = "(i64.store offset=8 (local.get 0) (i64.const 9))";
};

BOOST_FIXTURE_TEST_SUITE(result_struct, ResultStructFixture)

BOOST_AUTO_TEST_CASE(a_member_of_another_type_is_rejected_with_the_expected_struct) {
  const std::string narrow = "(i32.store8 (local.get 0) (i32.const 7))" + store_ratio + store_total;
  expect_rejected(narrow,
                  "stores an integer of 8 bits at byte 0 of its result, where the output 'task'");
  expect_rejected(narrow, "struct { int32_t task; float ratio; int64_t total; }");
  expect_rejected(store_task + store_ratio + "(f64.store offset=8 (local.get 0) (f64.const 9))",
                  "stores a double at byte 8");
  expect_rejected(store_task + store_total +
                      "(i32.store offset=4 (local.get 0) (i32.add (local.get 1) (i32.const 1)))",
                  "stores an integer of 32 bits at byte 4");
  expect_rejected(store_task + store_ratio + "(i32.store offset=8 (local.get 0) (i32.const 9))",
                  "never writes byte 12");
}

BOOST_AUTO_TEST_CASE(a_missing_or_extra_member_is_rejected) {
  expect_rejected(store_task + store_ratio, "never writes byte 8");
  expect_rejected(store_task + store_ratio + store_total +
                      "(i32.store (i32.add (local.get 0) (i32.const 16)) (i32.const 1))",
                  "writes past the 16 bytes");
}

BOOST_AUTO_TEST_CASE(the_pointer_is_followed_into_calls) {
  const std::string body = store_task + store_ratio + "(call 0 (local.get 0))";
  expect_outputs(body, "(func (param i32) " + store_total + ")");
  write_body(body, "(func (param i32) (f32.store offset=8 (local.get 0) (f32.const 9)))");
  expect_error([&] { make_catalog().create("lab"); }, "stores a float at byte 8");
}

BOOST_AUTO_TEST_CASE(optimised_stores_of_a_correct_struct_are_accepted) {
  // Two constant members in one store.
  expect_outputs("(i64.store (local.get 0) (i64.const 0x3f80000000000007))" + store_total);
  // The pointer's local is reused on a path that returns.
  expect_outputs(
      "(if (i32.eq (local.get 1) (i32.const 99)) (then (local.set 0 (i32.const 64))"
      "  (i32.store8 (local.get 0) (i32.const 1)) (return)))" +
      store_task + store_ratio + store_total);
  // Members that are read from memory one by one, as without optimisation.
  expect_outputs(fill_memory + "(i32.store (local.get 0) (i32.load (i32.const 64)))" + store_ratio +
                 "(i64.store offset=8 (local.get 0) (i64.load (i32.const 72)))");
  // A copy, after which each member is updated.
  expect_outputs(fill_memory + copy_memory + store_ratio +
                 "(i32.store (local.get 0) (i32.or (i32.load (local.get 0)) (i32.const 1)))"
                 "(i64.store offset=8 (local.get 0) (i64.add (i64.const 4) (i64.const 5)))");
}

BOOST_AUTO_TEST_CASE(a_copied_struct_is_rejected_with_the_options_that_show_its_type) {
  expect_rejected(fill_memory + copy_memory, "has no store that shows the type at byte 0");
  expect_rejected(fill_memory + copy_memory, "-mmultivalue");
  expect_rejected(
      "(i64.store (local.get 0) (i64.load (i32.const 64)))"
      "(i64.store offset=8 (local.get 0) (i64.load (i32.const 72)))",
      "copies 8 bytes of an unknown type to byte 0");
  // A loop that advances the pointer, as an implementation of memcpy has.
  expect_rejected(
      "(loop (i64.store (local.get 0) (i64.load (local.get 2)))"
      "  (local.set 0 (i32.add (local.get 0) (i32.const 8)))"
      "  (br_if 0 (i32.lt_u (local.tee 2 (i32.add (local.get 2) (i32.const 8))) (i32.const 16))))",
      "copies 8 bytes of an unknown type to byte 0");
}

BOOST_AUTO_TEST_CASE(a_stored_file_opens_with_the_unchecked_mod_that_made_it) {
  write_body(store_task + store_ratio + store_total);
  Identity stored = make_catalog().create("lab")->identity;
  write_body(fill_memory + copy_memory);
  expect_error([&] { make_catalog().define(stored); }, "has no store that shows the type",
               ErrorKind::incompatible);

  stored.mods = {mods::read_all_mods(make_catalog().mod_folders).at(0).get_info()};
  BOOST_TEST(make_catalog().define(stored)->identity.mods.at(0).hash == stored.mods[0].hash);
}

BOOST_AUTO_TEST_CASE(a_constant_of_another_type_is_rejected) {
  expect_rejected(store_task + "(i32.store offset=4 (local.get 0) (i32.const 1))" + store_total,
                  "stores the constant 0x1 at byte 4");
  expect_rejected("(i32.store (local.get 0) (i32.const 0x3f800000))" + store_ratio + store_total,
                  "stores the constant 0x3f800000 at byte 0");
}

BOOST_AUTO_TEST_CASE(a_member_that_lies_in_padding_is_rejected) {
  outputs = format_column("task", "u32") + "," + format_column("total", "i64");
  expect_rejected("(i64.store (local.get 0) (i64.extend_i32_s (local.get 1)))" + store_total,
                  "stores an integer of 64 bits at byte 0 of its result, where the output 'task'");
  expect_rejected("(i64.store (local.get 0) (i64.const 0x100000007))" + store_total,
                  "where byte 4 is padding");
  expect_rejected(store_task + "(i32.store offset=4 (local.get 0) (local.get 1))" + store_total,
                  "where byte 4 is padding");
  expect_outputs("(i64.store (local.get 0) (i64.const 7))" + store_total);

  outputs = format_column("total", "i64") + "," + format_column("task", "u32");
  expect_rejected(
      "(i64.store (local.get 0) (i64.const 9))"
      "(i64.store offset=8 (local.get 0) (i64.extend_i32_s (local.get 1)))",
      "stores an integer of 64 bits at byte 8");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::result_struct_test
