// Mod discovery, validation, and the compile cache.

#include <boost/test/unit_test.hpp>
#include <cstdlib>

#include "code.hpp"
#include "mods/mod_fixture.hpp"
#include "wasm/translation.hpp"

namespace mka::test::loading_test {
namespace {

namespace fs = std::filesystem;
using Cases = std::vector<std::pair<std::string, std::string>>;

const std::string task = format_column("task", "u32");
const std::string task_formula = format_formula("cells", "", task);
const std::string constant_module = make_module_text("(result i32) (i32.const 7)");

struct LoadingFixture : ModFixture {
  void expect_load_error(std::string_view expected_message,
                         ErrorKind kind = ErrorKind::usage) const {
    expect_error([&] { make_catalog().create("lab"); }, expected_message, kind);
  }

  std::uint64_t get_mod_hash() const {
    return make_catalog().create("lab")->identity.mods.at(0).hash;
  }

  std::uint64_t compute_first_task() const {
    World game = make_world();
    game.step();
    return read_column(game, "cells", "task")[0];
  }

  std::vector<fs::path> list_cache_entries() const {
    return {fs::directory_iterator(get_path("cache/mods")), {}};
  }
};

std::string format_mod_names(const Rules& rules) {
  std::string names;
  for (const ModInfo& mod : rules.identity.mods) names += mod.name + " ";
  return names;
}

BOOST_FIXTURE_TEST_SUITE(loading, LoadingFixture)

BOOST_AUTO_TEST_CASE(mods_load_in_name_order_regardless_of_directory_names) {
  write_mod("b", task_formula, constant_module);
  write_mod("c", task_formula, constant_module);
  write_mod("a",
            R"("cosmetic": true, )" + format_formula("cells", "", format_column("shade", "u8")),
            constant_module);
  fs::rename(get_path("mods/b"), get_path("mods/z"));
  write_file("mods/notes/readme.txt", "not a mod");
  BOOST_TEST(format_mod_names(*make_catalog().create("lab")) == "b c a ");
  Catalog overlapping = make_catalog(get_path("mods/c"));
  BOOST_TEST(format_mod_names(*overlapping.create("lab")) == "c ");
  overlapping.mod_folders.push_back(get_path("mods"));
  BOOST_TEST(format_mod_names(*overlapping.create("lab")) == "b c a ");
}

BOOST_AUTO_TEST_CASE(missing_unreadable_and_duplicate_mods_are_reported) {
  expect_load_error("mods: it can't be read", ErrorKind::system);
  fs::create_directories(get_path("mods/empty"));
  expect_load_error("there is no mod.json");
  write_mod("a", task_formula, constant_module);
  write_file("mods/b/m.wat", constant_module);
  expect_load_error("b/mod.json: it can't be read", ErrorKind::system);
  fs::copy(get_path("mods/a/mod.json"), get_path("mods/b"));
  write_file("mods/b/m.wat", make_module_text("(result i32) (i32.const 8)"));
  expect_load_error("is another mod named 'a'");
}

BOOST_AUTO_TEST_CASE(a_stored_game_gets_only_its_own_mods_in_their_own_versions) {
  write_mod("a", task_formula, constant_module);
  const Identity stored = make_catalog().create("lab")->identity;
  fs::rename(get_path("mods/a"), get_path("mods/old"));
  write_mod("a", task_formula, make_module_text("(result i32) (i32.const 8)"));
  write_mod("b", task_formula, constant_module);
  write_file("mods/broken/mod.json", "{");
  BOOST_CHECK(make_catalog().define(stored)->identity == stored);
  fs::remove_all(get_path("mods/old"));
  BOOST_TEST(make_catalog().define(stored)->identity.mods.at(0).hash != stored.mods[0].hash);
  fs::remove_all(get_path("mods/a"));
  expect_error([&] { make_catalog().define(stored); },
               "the mod 'a' was not found; it may be the unreadable mod", ErrorKind::incompatible);
  BOOST_TEST(make_catalog(get_path("nowhere")).define(stored)->identity.mods.empty());
}

BOOST_AUTO_TEST_CASE(a_mod_can_use_what_another_adds) {
  write_mod("a", format_formula("cells", "", format_column("extra", "u8")), constant_module);
  write_mod("b",
            R"("columns": [{"table": "cells", "name": "extra", "type": "u8"}], )" + task_formula,
            constant_module);
  const Identity stored = make_catalog().create("lab")->identity;
  expect_error([&] { make_catalog(get_path("mods/a")).define(stored); }, "mods are missing (b)",
               ErrorKind::incompatible);
}

BOOST_AUTO_TEST_CASE(the_hash_depends_on_content_and_ignores_whitespace) {
  write_mod("a", task_formula, "(func (export \"f\") ;; Seven.\n(result i32)\n(i32.const 7))\n");
  const std::uint64_t original_hash = get_mod_hash();
  write_file("mods/a/m.wat",
             "\xef\xbb\xbf(func (export \"f\") ;; Seven.\r\t(result i32) \r\n\r\n  (i32.const 7))");
  write_file("mods/a/mod.json", "\xef\xbb\xbf{\r\n" + task_formula + ", // Moved.\r\n" +
                                    R"("module": "m.wat", "version": "1", "name": "a"})" +
                                    "\r\n\r\n");
  BOOST_TEST(get_mod_hash() == original_hash);
  BOOST_TEST(hash_text(original_hash) == "e5464e3e65f21f61",
             "files store it, so it must never change");
  write_file("mods/a/m.wat", "(func (export \"f\") ;; Seven.\n(result i32)\n(i32.const 8))\n");
  const std::uint64_t other_code = get_mod_hash();
  BOOST_TEST(other_code != original_hash);
  write_file("mods/a/mod.json",
             R"({"module": "m.wat", "version": "2", "name": "a", )" + task_formula + "}");
  BOOST_TEST(get_mod_hash() != other_code);
}

BOOST_AUTO_TEST_CASE(an_invalid_manifest_is_rejected_with_its_cause) {
  const auto make_keys_with_input = [](const std::string& input) {
    return format_formula("cells", input, task);
  };
  const auto make_keys_with_column = [](const std::string& item) {
    return "\"columns\": [" + item + "], " + task_formula;
  };
  const Cases cases{
      {task_formula + ",", "mod.json: it is not JSON: parse error at line 1"},
      {R"("name": "b")", "the key 'name' is given twice"},
      {R"("Formulas": [])", "can't have the key 'Formulas'"},
      {R"("formulas": [])", "needs at least one item in 'formulas'"},
      {"\"formulas\": " + repeat_text("[", 100'000), "nested more than 8 deep"},
      {R"("formulas": [{"name": "f", "every": "daily"}])",
       "formulas[0].every is 'daily', but must be one of: step"},
      {R"("cosmetic": "yes", )" + task_formula, "cosmetic must be true or false"},
      {R"("game": "realm", )" + task_formula, "it is a mod for 'realm', not 'lab'"},
      {make_keys_with_column(R"({"table": "cells", "name": "x; rm", "type": "u8"})"),
       "columns[0].name has 'x; rm'"},
      {make_keys_with_column(R"({"table": "cells", "name": "x", "type": "ref"})"),
       "columns[0].type is 'ref'"},
      {make_keys_with_column(R"({"table": "cells", "name": "task", "type": "u8"})"),
       "cells.task, which the game has"},
      {make_keys_with_column(R"({"table": "zones@rent", "name": "x", "type": "u8"})"),
       "columns[0].table has"},
      {format_formula("celss", "", task), "celss"},
      {make_keys_with_input(format_column("tsak", "u32")), "tsak"},
      {make_keys_with_input(format_column("task", "u64")),
       "in formula 'f', cells.task has the type u32, not u64"},
      {make_keys_with_input(format_column("task.bonus", "i16")), "cells.task is not a reference"},
      {make_keys_with_input(format_column("shade", "u8")), "cells.shade is local"},
      {make_keys_with_input(format_variable("zone.rant", "i64")),
       "zones has no variable 'rant'. Its variables are: rent"},
      {make_keys_with_input(R"({"random": "x", "below": 0})"),
       "inputs[0].below must be an integer"},
      {make_keys_with_input(repeat_text(task + ",", 32) + task),
       "inputs must be a list of at most 32"},
      {format_formula("units", format_variable("friends", "id"), format_column("skill", "i8")),
       "is a list or map"},
      {format_formula("units", format_column("boss.skill", "i8"), format_column("skill", "i8")),
       "reads boss.skill of other rows"},
      {format_formula("cells", "", format_column("zone.bonus", "i16")),
       "must belong to the formula's own row"},
      {format_formula("cells", "", format_column("zone", "u32")),
       "cells.zone has the type ref, not u32"},
      {format_formula("cells", "", format_column("zone", "ref")), "outputs[0].type is 'ref'"},
      {format_formula("cells", "", task + "," + task), "outputs[1] is given twice"},
      {R"("cosmetic": true, )" + task_formula, "a cosmetic mod may write only local columns"},
      {R"("cosmetic": true, "variables": [{}], )" + task_formula,
       "a cosmetic mod can't add variables"},
      {R"("cosmetic": true, )" +
           make_keys_with_column(
               R"({"table": "cells", "name": "x", "type": "u8", "local": false})"),
       "must be true in a cosmetic mod"}};
  for (const auto& [keys, expected_message] : cases) {
    write_mod("a", keys, constant_module);
    expect_load_error(expected_message);
  }
  write_mod("a", format_formula("cells", "", task + "," + format_column("shade", "u8")),
            make_module_text("(result i32 i32) (i32.const 1) (i32.const 2)"));
  expect_load_error("'f' of mod 'a', it writes a local column, so it may change nothing else");
  write_file("mods/a/mod.json", R"({"name": "a", "version": "1", "module": "../b/m.wat"})");
  expect_load_error("in the mod's own directory");
  write_file("mods/a/mod.json", std::string("\xff\xfe{\0}\0", 6));
  expect_load_error("Save it as UTF-8");
  write_file("mods/a/mod.json", R"({"format": 2, "new": 1})");
  expect_load_error("its format is newer", ErrorKind::incompatible);
}

BOOST_AUTO_TEST_CASE(an_invalid_module_is_rejected_with_its_cause) {
  const Cases cases{
      {"(module\n(func (i32.konst 1)))", "m.wat: it is not valid WebAssembly at line 2"},
      {make_module_text("(result i32) (i64.const 1)"), "type mismatch"},
      {make_module_text("(param f32) (result i32) (i32.const 1)"),
       "'f' is (f32) -> (i32), but the manifest's inputs and outputs make it () -> (i32)"},
      {"(func (export \"g\"))", "exports no function 'f'"},
      {R"((import "env" "clock" (func)))", "it imports 'env.clock'"},
      {R"((import "env" "memory" (memory 1)))", "it imports 'env.memory'"},
      {"(func) (start 0)", "start function"},
      {"(memory 33)", "33 pages of memory, and the limit is 32"},
      {"(table 4000000000 funcref)", "table entries"},
      {R"((memory 1) (data (i32.const 65535) "ab"))", "segment of size 2 at offset 65535 exceeds"},
      {"(table 1 funcref) (func (table.set 0 (i32.const 0) (ref.null func)))",
       "which formulas can't use"},
      {R"((memory 1) (data "a") (func (data.drop 0)))", "which formulas can't use"},
      {"(func (local externref))", "formulas have only numbers"},
      {make_module_text(repeat_text("(param i32)", 65)), "more than 64 parameters"},
      {"(type (func (result" + repeat_text(" i32", 100'000) + ")))", "or 16 results"},
      {"(func (drop (v128.const i64x2 0 0)))", "SIMD"},
      {make_module_text(repeat_text("(block ", 100'000)), "nested more than"},
      {make_module_text(repeat_text("block ", 100'000)), "nested more than"},
      {make_module_text(repeat_text("nop ", 200'001)), "instructions and locals"}};
  for (const auto& [wat, expected_message] : cases) {
    write_mod("a", task_formula, wat);
    expect_load_error(expected_message);
  }
  using namespace std::string_literals;
  const std::string one_function = "\0asm\1\0\0\0\1\4\1\x60\0\0\3\2\1\0"s;
  const Cases binaries{{"MZ", "at byte"},
                       {one_function.substr(0, 11), "at byte"},
                       // Bodies with too many ends, too few, and a block whose type doesn't exist.
                       {one_function + "\x0a\5\1\3\0\x0b\x0b"s, "at byte"},
                       {one_function + "\x0a\6\1\4\0\2\x40\x0b"s, "function body must end with"},
                       {one_function + "\x0a\7\1\5\0\2\x3f\x0b\x0b"s, "at byte"},
                       {one_function + "\x0a\x0a\1\x08\1\xf0\xff\xff\xff\x0f\x7f\x0b"s, "locals"},
                       {one_function + "\x0a\x84\x20\1\x81\x20\0"s + repeat_text("\2\x40", 2'048),
                        "nested more than"}};
  write_file("mods/a/mod.json",
             R"({"name": "a", "version": "1", "module": "m.wasm", )" + task_formula + "}");
  expect_load_error("m.wasm: it can't be read", ErrorKind::system);
  for (const auto& [bytes, expected_message] : binaries) {
    write_file("mods/a/m.wasm", bytes);
    expect_load_error(expected_message);
  }
}

BOOST_AUTO_TEST_CASE(no_text_of_a_mod_reaches_the_compiler) {
  write_mod(
      "marker",
      R"("description": "marker", "columns": [{"table": "cells", "name": "marker", "type": "u8"}], )" +
          format_formula("cells", "", format_column("marker", "u8")),
      R"((module $marker (memory $marker 1) (data (i32.const 0) "marker") (global $marker i32 (i32.const 1))
                 (func $marker (export "f") (export "*/ marker\n#error") (result i32) (local $marker i32)
                   (block $marker) (global.get $marker))))");
  const std::string source =
      mods::generate_ahead_of_time_source(mods::read_all_mods({get_path("mods")}));
  BOOST_TEST(source.contains("formula0"));
  BOOST_TEST(!source.contains("marker"));
}

BOOST_AUTO_TEST_CASE(the_cache_avoids_recompiling_and_is_keyed_by_content) {
  select_backend("compile");
  write_mod("a", task_formula, constant_module);
  BOOST_TEST(compute_first_task() == 7U);
  BOOST_TEST(list_cache_entries().size() == 1U);
  BOOST_CHECK(fs::status(get_path("cache/mods")).permissions() == fs::perms::owner_all);
  setenv("MKA_CC", "false", 1);
  BOOST_TEST(compute_first_task() == 7U);
  write_mod("a", task_formula, make_module_text("(result i32) (i32.const 8)"));
  expect_load_error("the C compiler 'false' failed", ErrorKind::system);
  BOOST_TEST(list_cache_entries().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_corrupt_or_mismatched_cache_entry_is_recompiled) {
  select_backend("compile");
  write_mod("a", task_formula, make_module_text("(result i32) (i32.const 8)"));
  BOOST_TEST(compute_first_task() == 8U);
  const std::string other = mods::read_file(list_cache_entries().at(0), 1 << 20);
  fs::remove(list_cache_entries().at(0));
  write_mod("a", task_formula, constant_module);
  BOOST_TEST(compute_first_task() == 7U);
  const fs::path entry = list_cache_entries().at(0);
  const std::string intact_bytes = mods::read_file(entry, 1 << 20);
  for (const std::string& corrupt_bytes :
       {intact_bytes.substr(0, 5'000), std::string(5'000, '\0') + intact_bytes.substr(5'000),
        other}) {
    write_file(entry, corrupt_bytes);
    BOOST_TEST(compute_first_task() == 7U);
    BOOST_CHECK(mods::read_file(entry, 1 << 20) != corrupt_bytes);
  }
}

BOOST_AUTO_TEST_CASE(a_cache_that_others_can_write_is_not_trusted) {
  select_backend("compile");
  write_mod("a", task_formula, constant_module);
  BOOST_TEST(compute_first_task() == 7U);
  for (const fs::path& shared_path :
       {get_path("cache"), get_path("cache/mods"), list_cache_entries().at(0)}) {
    fs::permissions(shared_path, fs::perms::others_write, fs::perm_options::add);
    setenv("MKA_CC", "false", 1);
    expect_load_error("the C compiler 'false' failed", ErrorKind::system);
    unsetenv("MKA_CC");
    BOOST_TEST(compute_first_task() == 7U);
    fs::permissions(shared_path, fs::perms::others_write, fs::perm_options::remove);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::loading_test
