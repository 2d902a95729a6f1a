#include <mka/detail/state/strings.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/save/inspect.hpp>
#include <numeric>

#include "savefmt/states.hpp"

namespace mka::test::state_diff_test {
namespace {

/// Compares `a` and `b` with and without digests, and expects both results to agree.
StateDiff compute_checked_diff(const StateView& a, const StateView& b) {
  const Digest digest_a = compute_digest(a, get_single_thread_workers());
  const Digest digest_b = compute_digest(b, get_single_thread_workers());
  StateDiff quick = diff_states(a, b, {5, &digest_a, &digest_b});
  const StateDiff full = diff_states(a, b);
  BOOST_REQUIRE_EQUAL(quick.tables.size(), full.tables.size());
  for (std::size_t index = 0; index < full.tables.size(); ++index) {
    BOOST_TEST(quick.tables[index].details.size() == full.tables[index].details.size());
  }
  return quick;
}

BOOST_AUTO_TEST_SUITE(state_diff)

BOOST_AUTO_TEST_CASE(one_changed_cell_in_any_value_column_is_one_difference) {
  const World world = create_realm_world();
  for (std::size_t table = 0; table < world.schema().tables.size(); ++table) {
    const TableInfo& info = world.schema().tables[table];
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      if (!info.is_value_column(column) || world.rows(table) == 0) continue;
      Snapshot other(world);
      const std::size_t row = world.rows(table) - 1;
      other.set({table, column}, row, other.get({table, column}, row) ^ 1);
      const StateDiff diff = compute_checked_diff(world, other);
      BOOST_TEST_REQUIRE(diff.tables.size() == 1U);
      BOOST_TEST_REQUIRE(diff.tables[0].details.size() == 1U);
      const RowDifference& found = diff.tables[0].details[0];
      BOOST_TEST((found.column == info.columns[column].name));
      BOOST_TEST((found.row_a == row));
      BOOST_TEST(found.a != found.b);
    }
  }
}

BOOST_AUTO_TEST_CASE(one_inserted_row_is_one_difference) {
  const World world = create_realm_world();
  for (const char* name : {"pops", "borders", "characters@archive"}) {
    Snapshot fewer(world);
    const std::size_t table = world.schema().table_named(name);
    std::vector<std::size_t> rows(world.rows(table) - 1);
    std::iota(rows.begin(), rows.end(), 1);
    fewer.select_rows(table, rows);
    const StateDiff diff = compute_checked_diff(fewer, world);
    BOOST_TEST_REQUIRE(diff.tables.size() == 1U);
    BOOST_TEST_REQUIRE(diff.tables[0].details.size() == 1U);
    BOOST_TEST((diff.tables[0].only_in_b == 1));
    BOOST_TEST((diff.tables[0].details[0].row_b == 0U));
  }
}

BOOST_AUTO_TEST_CASE(reordered_rows_are_reported_as_moved) {
  const World world = create_realm_world();
  Snapshot other(world);
  const std::size_t table = world.schema().table_named("characters");
  std::vector<std::size_t> rows(world.rows(table));
  std::iota(rows.begin(), rows.end(), 0);
  std::swap(rows[0], rows[1]);
  other.select_rows(table, rows);
  const StateDiff diff = compute_checked_diff(world, other);
  BOOST_REQUIRE_EQUAL(diff.tables.size(), 1U);
  BOOST_TEST(diff.tables[0].moved_row_count == 2U);
  BOOST_TEST((diff.tables[0].columns.empty()));
}

BOOST_AUTO_TEST_CASE(text_is_compared_as_strings) {
  Snapshot a(create_realm_world(0));
  Snapshot b(a);
  const ColumnRef name = a.schema().column_named("provinces", "name");
  // Row 0 gets one string at two offsets, and row 1 two strings at one offset.
  apply_edits(a, std::vector<CellEdit>{{name, 1, "Uno"}, {name, 0, "Same"}});
  apply_edits(b, std::vector<CellEdit>{{name, 1, "Another"}, {name, 0, "Same"}});
  const StateDiff diff = compute_checked_diff(a, b);
  BOOST_TEST_REQUIRE(diff.tables.size() == 2U);
  BOOST_TEST_REQUIRE(diff.tables[0].details.size() == 1U);
  BOOST_TEST((diff.tables[0].details[0].a == "Uno"));
  BOOST_TEST((diff.tables[0].details[0].b == "Another"));
  BOOST_TEST((diff.tables[1].only_in_a == 1));
  BOOST_TEST((diff.tables[1].only_in_b == 1));
}

BOOST_AUTO_TEST_CASE(counts_are_exact_and_details_are_capped) {
  const StateDiff diff = compute_checked_diff(create_scale_world(2), create_scale_world(3));
  const auto pops = std::ranges::find(diff.tables, "pops", &TableDifference::name);
  BOOST_REQUIRE(pops != diff.tables.end());
  BOOST_TEST(pops->columns[0].cell_count > 2 * chunk_rows);
  BOOST_TEST(pops->details.size() == 5 * pops->columns.size());
}

BOOST_AUTO_TEST_CASE(a_column_in_only_one_state_is_noted) {
  const World world = create_village_world();
  Snapshot other(world);
  other.add_column(0, {"walls", Type::u8});
  const StateDiff diff = compute_checked_diff(world, other);
  BOOST_TEST(diff.tables.empty());
  const SchemaNote expected{SchemaNote::Kind::only_in_b, "villages", "walls"};
  BOOST_CHECK(diff.schema_notes == std::vector{expected});
  BOOST_TEST(format_schema_notes(diff).at(0) == "only the second has villages.walls");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::state_diff_test
