#include <algorithm>
#include <array>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/identity_diff.hpp>
#include <mka/internal/schema_diff.hpp>
#include <mka/internal/state_mismatch.hpp>
#include <utility>
#include <vector>

#include "libmka/small_games.hpp"

namespace schema_diff_test {

using namespace mka;
using namespace mka::test;

namespace {

using Differences = std::vector<SchemaDifference>;

enum class Sparse : std::uint8_t { one = 1, five = 5 };
enum class Dense : std::uint8_t { zero, one };
struct DenseTraits {
  Dense value;
};

struct Town : Table<"towns"> {
  using Gold = Column<Town, "gold", std::int64_t>;
  using Food = Column<Town, "food", std::int64_t>;
};

std::shared_ptr<const Rules> make_rules() {
  return build_rules([](Game& game) { game.table<Town::Gold, Town::Food>({.rows = 4}); });
}

Schema make_schema() {
  Schema schema{{{"towns", TableKind::fixed, {{"gold", Type::i32}, {"mood", Type::u8}}},
                 {"ships", TableKind::dynamic, {{"id", Type::id, "ships"}}}},
                {{"pay", {{"amount", Type::i32}}}}};
  schema.tables[0].columns[1].names = {{0, "calm"}, {1, "angry"}};
  return schema;
}

/// Returns the differences of the table "towns", or of its `column`, after `change`.
template <class Change>
Differences get_differences(std::optional<std::size_t> column, const Change& change,
                            std::span<const ValueRename> renames = {}) {
  const Schema stored = make_schema();
  Schema current = stored;
  change(current.tables[0]);
  const SchemaDiff diff = diff_schemas(stored, current, renames);
  return column ? diff.tables[0].columns.at(*column).differences : diff.tables[0].differences;
}

/// Returns the error for a schema that is the game's but for `change` to its table "towns".
template <class Change>
std::string get_mismatch_message(const Change& change) {
  const auto rules = make_rules();
  Schema stored = rules->schema;
  change(stored.tables[stored.table_named("towns")]);
  const auto error = find_schema_mismatch(stored, *rules);
  return error ? std::string(error->cause()) : "no mismatch";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(schema_diff)

BOOST_AUTO_TEST_CASE(equal_schemas_have_no_differences) {
  const Schema schema = make_schema();
  const SchemaDiff diff = diff_schemas(schema, schema);
  BOOST_REQUIRE_EQUAL(diff.tables.size(), 2U);
  for (const SchemaMatch& table : diff.tables) {
    BOOST_TEST(table.differences.empty());
    BOOST_TEST(table.columns.size() == schema.tables[table.stored_index].columns.size());
    for (const SchemaMatch& column : table.columns) BOOST_TEST(column.differences.empty());
  }
}

BOOST_AUTO_TEST_CASE(tables_are_matched_by_name) {
  Schema stored = make_schema();
  Schema current = stored;
  std::swap(current.tables[0], current.tables[1]);
  stored.tables.push_back({"forts"});
  current.tables.insert(current.tables.begin(), TableInfo{"farms"});
  const SchemaDiff diff = diff_schemas(stored, current);
  BOOST_REQUIRE_EQUAL(diff.tables.size(), 4U);
  BOOST_TEST(diff.tables[0].current_index == 2U);
  BOOST_TEST(diff.tables[0].differences.empty());
  BOOST_CHECK(diff.tables[1].differences == Differences{SchemaDifference::moved});
  BOOST_TEST(diff.tables[2].name == "forts");
  BOOST_CHECK(diff.tables[2].differences == Differences{SchemaDifference::missing});
  BOOST_TEST(diff.tables[3].name == "farms");
  BOOST_TEST(diff.tables[3].current_index == 0U);
  BOOST_CHECK(diff.tables[3].differences == Differences{SchemaDifference::extra});
}

BOOST_AUTO_TEST_CASE(each_change_of_a_table_has_its_difference) {
  using enum SchemaDifference;
  BOOST_CHECK(get_differences({}, [](TableInfo& table) { table.keys = 1; }) == Differences{kind});
  BOOST_CHECK(get_differences({}, [](TableInfo& table) { table.row_names = {"york"}; }) ==
              Differences{row_names});
  BOOST_CHECK(get_differences({}, [](TableInfo& table) { table.mod = "tax"; }) ==
              Differences{attributes});
}

BOOST_AUTO_TEST_CASE(each_change_of_a_column_has_its_difference) {
  using enum SchemaDifference;
  BOOST_CHECK(get_differences(0, [](TableInfo& table) { table.columns[0].type = Type::i64; }) ==
              Differences{type});
  BOOST_CHECK(get_differences(0, [](TableInfo& table) { table.columns[0].target = "ships"; }) ==
              Differences{target});
  BOOST_CHECK(get_differences(0, [](TableInfo& table) { table.columns[0].local = true; }) ==
              Differences{attributes});
  const auto rename_column = [](TableInfo& table) { table.columns[0].name = "silver"; };
  BOOST_CHECK(get_differences(0, rename_column) == Differences{missing});
  BOOST_CHECK(get_differences(2, rename_column) == Differences{extra});
}

BOOST_AUTO_TEST_CASE(an_enum_is_renumbered_unless_values_are_appended_or_declared_renamed) {
  const auto append_value = [](TableInfo& table) { table.columns[1].names.push_back({2, "sad"}); };
  BOOST_TEST(get_differences(1, append_value).empty());
  const auto rename_value = [](TableInfo& table) { table.columns[1].names[1].name = "furious"; };
  BOOST_CHECK(get_differences(1, rename_value) == Differences{SchemaDifference::numbering});
  const std::array renames{ValueRename{"angry", "furious"}};
  BOOST_TEST(get_differences(1, rename_value, renames).empty());
}

BOOST_AUTO_TEST_CASE(the_fields_of_commands_are_compared) {
  const Schema stored = make_schema();
  Schema current = stored;
  current.commands[0].fields[0].items = 3;
  const SchemaDiff diff = diff_schemas(stored, current);
  BOOST_CHECK(diff.commands.at(0).columns.at(0).differences == Differences{SchemaDifference::type});
}

BOOST_AUTO_TEST_CASE(a_mismatch_names_the_column_and_both_values) {
  BOOST_TEST(get_mismatch_message([](TableInfo&) {}) == "no mismatch");
  BOOST_TEST(get_mismatch_message([](TableInfo& table) { table.columns[0].type = Type::i32; }) ==
             "schema mismatch: column 'towns.gold' is i32 in the state and i64 in game 'test'");
  BOOST_TEST(
      get_mismatch_message([](TableInfo& table) { table.columns.pop_back(); }) ==
      "schema mismatch: column 'towns.food' is absent in the state and present in game 'test'");
  BOOST_TEST(get_mismatch_message([](TableInfo& table) { std::ranges::reverse(table.columns); }) ==
             "schema mismatch: column 'towns.gold' is at index 1 in the state and at index 0 in "
             "game 'test'");
  BOOST_TEST(get_mismatch_message([](TableInfo& table) { table.mod = "tax"; }) ==
             "schema mismatch: table 'towns' has a different declaration in the state than in game "
             "'test'");
}

BOOST_AUTO_TEST_CASE(settings_are_matched_by_name) {
  Identity stored;
  Identity current;
  stored.settings = {{"pace", "slow"}, {"size", "7"}, {"war", "on"}};
  current.settings = {{"fog", "on"}, {"pace", "slow"}, {"size", "9"}};
  const IdentityDiff diff = compare_identities(stored, current);
  BOOST_REQUIRE_EQUAL(diff.settings.size(), 3U);
  BOOST_TEST(diff.settings[0].stored.value_or("") == "7");
  BOOST_TEST(diff.settings[0].current.value_or("") == "9");
  BOOST_TEST(diff.settings[1].name == "war");
  BOOST_TEST(!diff.settings[1].current.has_value());
  BOOST_TEST(diff.settings[2].name == "fog");
  BOOST_TEST(!diff.settings[2].stored.has_value());
}

BOOST_AUTO_TEST_CASE(only_declared_numbers_are_enumerators) {
  for (int number = 0; number < 256; ++number)
    BOOST_TEST(is_enumerator(static_cast<Sparse>(number)) == (number == 1 || number == 5));
}

BOOST_AUTO_TEST_CASE(a_traits_table_must_have_each_enumerator_at_its_index) {
  BOOST_TEST(covers_enum(std::array{DenseTraits{Dense::zero}, DenseTraits{Dense::one}}));
  BOOST_TEST(!covers_enum(std::array{DenseTraits{Dense::one}, DenseTraits{Dense::zero}}));
  BOOST_TEST(!covers_enum(std::array{DenseTraits{Dense::zero}}));
}

BOOST_AUTO_TEST_CASE(unknown_kinds_and_types_are_schema_errors) {
  const auto rules = make_rules();
  const std::size_t towns = rules->schema.table_named("towns");
  Schema schema = rules->schema;
  schema.tables[towns].columns[0].type = static_cast<Type>(cell_type_traits.size());
  BOOST_TEST(
      contains(find_validation_error(schema).value_or(""), "'towns.gold' has an unknown type"));
  schema.tables[towns].kind = static_cast<TableKind>(table_kind_traits.size());
  BOOST_TEST(contains(find_validation_error(schema).value_or(""), "'towns' is of an unknown kind"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace schema_diff_test
