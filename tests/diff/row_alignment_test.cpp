#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <map>
#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/snapshot.hpp>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace mka::test::row_alignment_test {
namespace {

struct Soldier {
  std::int32_t serial = 0;  // Is not described. The tests identify a soldier by it.
  std::string name;
  std::int32_t x = 0;
  std::int32_t y = 0;
  std::vector<std::int32_t> orders;
  std::int32_t leader_serial = -1;
  Soldier* leader = nullptr;
};

struct Army {
  std::vector<Soldier> soldiers;
  std::vector<std::int32_t> flags;
};

struct ArmyOptions {
  bool has_label = true;
  bool has_key = false;
};

// The inputs of `define_army`.
ArmyOptions army_options;
Army start_army;
Army next_army;

void resolve_leaders(Army& army) {
  std::map<std::int32_t, Soldier*> by_serial;
  for (Soldier& soldier : army.soldiers) by_serial[soldier.serial] = &soldier;
  for (Soldier& soldier : army.soldiers) soldier.leader = by_serial[soldier.leader_serial];
}

void describe(Describe<Army>& state) {
  auto soldiers = army_options.has_key
                      ? state.table("soldiers", &Army::soldiers, key("serial", &Soldier::serial))
                      : state.table("soldiers", &Army::soldiers);
  soldiers.field("name", &Soldier::name).field("x", &Soldier::x).field("y", &Soldier::y);
  soldiers.field("orders", &Soldier::orders).pointer("leader", &Soldier::leader, "soldiers");
  if (army_options.has_label) soldiers.label("name");
  state.table("flags", &Army::flags);
}

void define_army(Attach<Army>& game) {
  game.start([](std::uint64_t /*seed*/) {
    Army army = start_army;
    resolve_leaders(army);
    return army;
  });
  game.step([](Army& army) {
    army = next_army;
    resolve_leaders(army);
  });
}

Catalog create_army_catalog() { return {{{"army", "", attach(define_army)}}}; }

std::unique_ptr<Simulation> start_game(const Army& army, ArmyOptions options = {}) {
  army_options = options;
  start_army = army;
  return create_army_catalog().define("army")->create(1, {.threads = 1});
}

StateDiff diff_armies(const Army& a, const Army& b, ArmyOptions options = {}) {
  const Snapshot first(*start_game(a, options));
  return diff_states(first, *start_game(b, options), {max_rows});
}

/// Records a step from `replayed` to `recorded` with hashes only, and replays it with no change.
Desync bisect_from_hashes(const Army& recorded, const Army& replayed, ArmyOptions options = {}) {
  MemorySink sink;
  {
    const auto game = start_game(replayed, options);
    next_army = recorded;
    Recorder recorder(sink, *game, {.history_budget = 0});
    recorder.step({});
    recorder.finish();
  }
  next_army = replayed;
  return bisect(Recording(memory_source(sink.bytes)), create_army_catalog()).value();
}

/// Each soldier has two orders, and follows the last soldier.
Army create_army(std::int32_t soldier_count) {
  Army army;
  for (std::int32_t serial = 0; serial < soldier_count; ++serial) {
    army.soldiers.push_back({serial,
                             "s" + std::to_string(serial),
                             10 * serial,
                             serial % 3,
                             {serial, -serial},
                             soldier_count - 1});
  }
  return army;
}

template <class Item>
void erase_item(std::vector<Item>& items, std::size_t index) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(index));
}

TableDifference get_table(const StateDiff& diff, std::string_view name) {
  const auto table = std::ranges::find(diff.tables, name, &TableDifference::name);
  return table == diff.tables.end() ? TableDifference() : *table;
}

std::size_t count_cells(const TableDifference& table, std::string_view column) {
  const auto found = std::ranges::find(table.columns, column, &ColumnDifference::name);
  return found == table.columns.end() ? 0 : found->cell_count;
}

std::string format_fields(const Desync& desync) {
  std::string text;
  for (const Fact& fact : facts(desync)) text += fact.label + ": " + fact.text + "\n";
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(row_alignment)

BOOST_AUTO_TEST_CASE(one_removal_is_one_row_and_moves_no_list_or_pointer) {
  const Army a = create_army(10);
  Army b = a;
  erase_item(b.soldiers, 3);
  b.soldiers[6].x = -1;
  const StateDiff diff = diff_armies(a, b);
  const std::vector<std::string> expected{
      "soldiers, row 3 's3': only in the first", "soldiers.x, row 7 's7': 70 -> -1",
      "soldiers@orders, owner 3, position 0: only in the first",
      "soldiers@orders, owner 3, position 1: only in the first"};
  const Schema schema = start_game(a)->schema();
  BOOST_TEST(format_difference_details(schema, diff) == expected, boost::test_tools::per_element());
  BOOST_TEST(format_alignment_caveat(schema, diff) ==
             "rows of soldiers have no ids, so they are matched by content: likely, not proven");
}

BOOST_AUTO_TEST_CASE(random_edits_are_found_as_they_were_made) {
  std::mt19937 random(28);
  for (const std::int32_t soldier_count : {4, 9, 40, 40, 40, 200, 200, 1'500}) {
    const Army a = create_army(soldier_count);
    Army b = a;
    const std::size_t removed_count = 1 + random() % static_cast<std::size_t>(soldier_count / 4);
    for (std::size_t count = 0; count < removed_count; ++count)
      erase_item(b.soldiers, random() % (b.soldiers.size() - 1));
    const bool changes_all_rows = random() % 2 == 0;
    std::size_t changed_count = 0;
    for (Soldier& soldier : b.soldiers) {
      if (!changes_all_rows && random() % 4 != 0) continue;
      ++soldier.x;
      ++changed_count;
    }
    const TableDifference table = get_table(diff_armies(a, b), "soldiers");
    BOOST_TEST(table.only_in_a == removed_count);
    BOOST_TEST(table.only_in_b == 0U);
    BOOST_TEST(count_cells(table, "x") == changed_count);
    BOOST_TEST(table.details.size() == removed_count + changed_count);
    for (const RowDifference& row : table.details) {
      if (row.row_b) BOOST_TEST(a.soldiers[*row.row_a].serial == b.soldiers[*row.row_b].serial);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_row_that_fills_the_gap_of_a_removed_one_is_reordered) {
  const Army a = create_army(10);
  Army b = a;
  b.soldiers[2] = b.soldiers.back();
  b.soldiers.pop_back();
  const TableDifference table = get_table(diff_armies(a, b), "soldiers");
  BOOST_TEST_REQUIRE(table.details.size() == 1U);
  BOOST_TEST(table.details[0].label == "s2");
  BOOST_TEST(table.reordered_row_count == 1U);
  BOOST_TEST(!table.differs_only_in_order());
}

BOOST_AUTO_TEST_CASE(items_are_aligned_within_the_list_of_a_moved_row) {
  const Army a = create_army(6);
  Army b = a;
  erase_item(b.soldiers[4].orders, 0);
  erase_item(b.soldiers, 1);
  const TableDifference orders = get_table(diff_armies(a, b), "soldiers@orders");
  BOOST_TEST(orders.columns.empty());
  BOOST_TEST_REQUIRE(orders.details.size() == 3U);
  BOOST_TEST(orders.details[2].key == "owner 4, position 0");
}

BOOST_AUTO_TEST_CASE(a_pointer_to_another_row_is_still_a_difference) {
  const Army a = create_army(8);
  Army b = a;
  b.soldiers[5].leader_serial = 2;
  erase_item(b.soldiers, 1);
  BOOST_TEST(count_cells(get_table(diff_armies(a, b), "soldiers"), "leader") == 1U);
}

BOOST_AUTO_TEST_CASE(a_removed_block_is_found_among_repetitive_rows) {
  std::mt19937 random(5);
  Army a;
  while (a.flags.size() < 20'000) a.flags.push_back(static_cast<std::int32_t>(random() % 2));
  Army b = a;
  b.flags.erase(b.flags.begin() + 9'000, b.flags.begin() + 9'500);
  b.flags.front() = b.flags.back() = 7;
  const TableDifference flags = get_table(diff_armies(a, b), "flags");
  BOOST_TEST(flags.only_in_a == 500U);
  BOOST_TEST(flags.only_in_b == 0U);
  BOOST_TEST(count_cells(flags, "value") == 2U);
}

BOOST_AUTO_TEST_CASE(unrelated_tables_are_compared_by_index) {
  std::mt19937 random(6);
  Army a;
  Army b;
  while (a.flags.size() < 20'000) {
    a.flags.push_back(static_cast<std::int32_t>(random() % 4));
    b.flags.push_back(static_cast<std::int32_t>(random() % 4));
  }
  const TableDifference flags = get_table(diff_armies(a, b), "flags");
  BOOST_TEST(!flags.is_aligned);
  BOOST_TEST(count_cells(flags, "value") == std::inner_product(a.flags.begin(), a.flags.end(),
                                                               b.flags.begin(), std::size_t{0},
                                                               std::plus(), std::not_equal_to()));
}

BOOST_AUTO_TEST_CASE(a_permutation_differs_only_in_order_with_and_without_ids) {
  const Army a = create_army(8);
  Army b = a;
  std::swap(b.soldiers[2], b.soldiers[7]);
  for (const bool has_key : {false, true}) {
    const StateDiff diff = diff_armies(a, b, {.has_key = has_key});
    BOOST_TEST_REQUIRE(diff.tables.size() == 1U);
    BOOST_TEST(diff.tables[0].moved_row_count == 2U);
    const Desync desync = bisect_from_hashes(b, a, {.has_key = has_key});
    BOOST_TEST(format_fields(desync).contains("soldiers: only the order differs, with 2 rows"),
               format_fields(desync));
  }
}

BOOST_AUTO_TEST_CASE(bisect_finds_one_removal_in_a_large_table_from_hashes) {
  const Army longer = [] {
    Army army = create_army(3'000);
    for (Soldier& soldier : army.soldiers) soldier.orders.clear();
    return army;
  }();
  Army shorter = longer;
  shorter.soldiers[2'500].x = -1;
  erase_item(shorter.soldiers, 1'100);
  for (const std::size_t longer_run : {0U, 1U}) {
    const Desync desync =
        longer_run == 0 ? bisect_from_hashes(longer, shorter) : bisect_from_hashes(shorter, longer);
    const DifferingColumn& origin = desync.columns.at(0);
    BOOST_TEST(origin.is_aligned);
    BOOST_TEST(origin.cells.at(0).row == 1'100U);
    BOOST_TEST(!origin.cells.at(0).values[1 - longer_run].has_value());
    std::size_t cell_count = 0;
    for (const DifferingColumn& column : desync.columns) {
      BOOST_TEST((column.is_displaced || column.cell_count > 0), column.get_name());
      cell_count += column.cell_count;
    }
    BOOST_TEST(cell_count == 2U);
    BOOST_TEST(format_fields(desync).contains("not proven"));
  }
}

BOOST_AUTO_TEST_CASE(a_label_is_stored_but_changes_no_fingerprint_or_compatibility) {
  const auto labelled = start_game(create_army(3));
  const auto plain = start_game(create_army(3), {.has_label = false});
  BOOST_TEST(labelled->fingerprint() == plain->fingerprint());
  MemorySink sink;
  Recorder(sink, *labelled).finish();
  const Recording recording(memory_source(sink.bytes));
  const Schema& schema = recording.get_schema();
  BOOST_TEST(schema[schema.column_named("soldiers", "name")].is_label);
  BOOST_TEST(find_incompatibilities(recording, plain->definition()).empty());
}

BOOST_AUTO_TEST_CASE(a_numeric_label_has_the_name_of_its_field) {
  Snapshot army(*start_game(create_army(2), {.has_label = false}));
  const Snapshot empty(*start_game({}));
  const ColumnRef x = army.schema().column_named("soldiers", "x");
  army.edit_schema().tables[x.table].columns[x.column].is_label = true;
  BOOST_TEST(get_table(diff_states(army, empty), "soldiers").details.at(1).label == "x 10");
}

BOOST_AUTO_TEST_CASE(a_comparison_with_an_empty_table_needs_no_alignment) {
  BOOST_TEST(!get_table(diff_armies(create_army(2), {}), "soldiers").is_aligned);
  BOOST_TEST(!get_table(diff_armies({}, create_army(2)), "soldiers").is_aligned);
}

BOOST_AUTO_TEST_CASE(a_label_must_name_a_field) {
  layout::Item item;
  item.columns.push_back({"title"});
  BOOST_CHECK_THROW(layout::declare_label(item, "name"), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::row_alignment_test
