#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <memory>
#include <mka/save/inspect.hpp>
#include <string>
#include <vector>

#include "attach/games.hpp"
#include "attach/zoo.hpp"
#include "temporary_directory.hpp"

namespace mka::test::attached_patch_test {
namespace {

struct Edit {
  std::string table;
  std::string column;
  std::string value;  ///< For row 0.
};

const std::vector<Edit> unloadable_edits{
    {"world", "random", "00ff"},   {"animals", "mood.kind", "7"},    {"animals", "mood.kind", "1"},
    {"animals", "mood[1]", "2.5"}, {"animals", "cage.has", "false"}, {"animals", "food", "3"},
    {"animals", "keeper", "5"}};

struct Gate {
  std::int32_t kind = 0;
  std::int32_t width = 4;
  std::int32_t target = 0;
  std::uint32_t level : 3 = 2;
};

struct PatchFixture {
  /// Returns the error of patching, or an empty string if the patched file loads.
  std::string patch_and_load(const Edit& edit, const EditOptions& checks) const {
    const Path path = directory.get_path("patched.mks");
    std::filesystem::remove(path);
    const std::vector<CellEdit> edits{
        {save.schema().column_named(edit.table, edit.column), 0, edit.value}};
    Workers workers(1);
    try {
      patch_save(save, edits, path, workers, {.checks = checks});
    } catch (const Error& error) {
      BOOST_TEST(!std::filesystem::exists(path));
      return error.what();
    }
    load_game(catalog, Save(path));
    return {};
  }

  Catalog catalog = zoo::create_catalog();
  Save save = write_memory_save(*catalog.define("zoo")->create(1, {.threads = 1}));
  TemporaryDirectory directory;
};

BOOST_FIXTURE_TEST_SUITE(attached_patch, PatchFixture)

BOOST_AUTO_TEST_CASE(an_edit_that_would_not_load_is_rejected_with_and_without_the_game) {
  std::vector<Edit> edits = unloadable_edits;
  edits.push_back({"animals", "name", "414141414141414141"});  // Too long as text and as bytes.
  for (const Edit& edit : edits) {
    BOOST_TEST_INFO_SCOPE(edit.column << '=' << edit.value);
    BOOST_TEST(!patch_and_load(edit, {}).empty());
    BOOST_TEST(!patch_and_load(edit, {.catalog = &catalog}).empty());
    BOOST_TEST(!patch_and_load(edit, {.catalog = &catalog, .force = true}).empty());
  }
}

BOOST_AUTO_TEST_CASE(an_edit_that_the_save_shows_to_be_valid_needs_no_game) {
  for (const Edit& edit : std::vector<Edit>{{"animals", "weight", "5"},
                                            {"animals", "kind", "zebra"},
                                            {"animals", "name", "Max"},
                                            {"animals", "keeper", "4"},
                                            {"animals", "food", "1"},
                                            {"animals", "mood[0]", "8"},
                                            {"animals", "cage", "8"}}) {
    BOOST_TEST(patch_and_load(edit, {}) == "");
  }
}

BOOST_AUTO_TEST_CASE(a_valid_edit_that_the_save_cannot_confirm_needs_the_game_or_force) {
  const Edit edit{"world", "random", "3432"};  // The text "42".
  BOOST_TEST(patch_and_load(edit, {}).contains("cannot be checked"));
  BOOST_TEST(patch_and_load(edit, {.catalog = &catalog}) == "");
  BOOST_TEST(patch_and_load(edit, {.force = true}) == "");
}

BOOST_AUTO_TEST_CASE(tags_arms_and_bit_fields_are_not_patched_into_a_save_that_would_not_load) {
  const auto definition = define_attached_game<Gate>([](Attach<Gate>& game) {
    game.state()
        .field("kind", &Gate::kind)
        .when("door", [](Gate& gate) { return gate.kind == 0 ? &gate.width : nullptr; })
        .when("portal", [](Gate& gate) { return gate.kind == 1 ? &gate.target : nullptr; })
        .field(
            "level", [](Gate& gate) -> std::uint32_t { return gate.level; },
            [](Gate& gate, std::uint32_t level) { gate.level = level & 7U; });
    game.restorable();
  });
  save = write_memory_save(*definition->create(1, {.threads = 1}));
  for (const Edit& edit : std::vector<Edit>{
           {"world", "kind", "1"}, {"world", "portal", "5"}, {"world", "level", "9"}}) {
    BOOST_TEST(contains(patch_and_load(edit, {}), "cannot be checked"));
  }
}

BOOST_AUTO_TEST_CASE(one_owner_of_a_shared_object_is_not_patched_without_the_game) {
  using Gates = std::vector<std::shared_ptr<Gate>>;
  const auto definition = define_attached_game<Gates>([](Attach<Gates>& game) {
    game.start([](std::uint64_t /*seed*/) { return Gates(2, std::make_shared<Gate>()); });
    game.state()
        .table("gates", [](Gates& gates) -> Gates& { return gates; })
        .field("width", &Gate::width);
    game.restorable();
  });
  save = write_memory_save(*definition->create(1, {.threads = 1}));
  BOOST_TEST(contains(patch_and_load({"gates", "width", "5"}, {}), "several owners"));
}

BOOST_AUTO_TEST_CASE(an_unnamed_enum_value_is_rejected_even_with_the_game) {
  BOOST_TEST(patch_and_load({"animals", "kind", "99"}, {.catalog = &catalog})
                 .contains("no name for the value 99"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::attached_patch_test
