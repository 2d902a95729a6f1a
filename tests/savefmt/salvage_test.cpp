#include <algorithm>
#include <mka/diff/state_diff.hpp>
#include <mka/save/salvage.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <numeric>

#include "savefmt/states.hpp"

namespace mka::test::salvage_test {
namespace {

SalvageResult salvage_bytes(Bytes bytes, const Save* older = nullptr) {
  return salvage_save(memory_source(std::move(bytes)), get_single_thread_workers(), older);
}

bool has_salvage_note(const SalvageResult& result, const std::string& table,
                      const std::string& column, std::optional<std::size_t> row = {}) {
  return std::ranges::any_of(result.notes, [&](const SalvageNote& note) {
    return note.cells.table == table && note.cells.column == column &&
           (!row || (*row >= note.cells.rows.first && *row < note.cells.rows.end));
  });
}

/// Expects `result` to load and run, and to differ from `original` only where a note reports it.
void expect_all_losses_reported(const StateView& original, const SalvageResult& result) {
  Loaded copy = load_from_bytes(save_to_bytes(result.state));
  BOOST_TEST(copy.world.identity().salvaged);
  BOOST_CHECK_NO_THROW(run_bot_steps(copy.world, 2));
  for (const TableDifference& table : diff_states(original, result.state, {SIZE_MAX}).tables) {
    if (table.name == text_table) continue;
    for (const RowDifference& row : table.details) {
      const bool is_reported =
          has_salvage_note(result, table.name, "", row.row_a) ||
          (row.row_a && has_salvage_note(result, table.name, row.column, row.row_a));
      BOOST_REQUIRE_MESSAGE(is_reported, table.name << "." << row.column << ", " << row.key);
    }
  }
}

BOOST_AUTO_TEST_SUITE(salvage)

BOOST_AUTO_TEST_CASE(losing_any_column_gives_a_runnable_world) {
  const World world = create_realm_world();
  const Bytes intact = save_to_bytes(world);
  const Save older = open_save(save_to_bytes(create_realm_world(84)));
  for (std::size_t table = 0; table < world.schema().tables.size(); ++table) {
    const TableInfo& info = world.schema().tables[table];
    for (const ColumnInfo& column : info.columns) {
      if (world.rows(table) == 0) continue;
      BOOST_TEST_CONTEXT(info.name << "." << column.name) {
        const Bytes bytes = corrupt_column(intact, info.name, column.name);
        expect_all_losses_reported(world, salvage_bytes(bytes));
        expect_all_losses_reported(world, salvage_bytes(bytes, &older));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_schema_and_clock_survive_the_loss_of_either_end) {
  const World world = create_realm_world();
  const Bytes intact = save_to_bytes(world);
  const Save older = open_save(save_to_bytes(create_realm_world(108)));
  for (std::size_t tenths = 3; tenths < 10; ++tenths) {
    const std::size_t retained_bytes = intact.size() * tenths / 10;
    for (const std::byte* first : {intact.data(), intact.data() + intact.size() - retained_bytes}) {
      const SalvageResult result = salvage_bytes({first, first + retained_bytes}, &older);
      BOOST_CHECK(result.state.schema() == world.schema());
      BOOST_TEST(read_clock(result.state).step == 120U);
      expect_all_losses_reported(world, result);
    }
  }
}

BOOST_AUTO_TEST_CASE(corruption_outside_the_cells_loses_no_data) {
  const World world = create_realm_world();
  const Bytes intact = save_to_bytes(world);
  for (const std::size_t offset :
       {std::size_t{2}, std::size_t{100}, intact.size() - 100, intact.size() - 2}) {
    Bytes bytes = intact;
    bytes[offset] ^= std::byte{1};
    const SalvageResult result = salvage_bytes(bytes);
    BOOST_TEST(result.notes.empty());
    BOOST_TEST(compute_state_fingerprint(result.state) == world.fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(a_block_is_restored_borrowed_or_lost) {
  const World world = create_scale_world(5);
  const Save older = open_save(save_to_bytes(create_scale_world(2)));
  const auto salvage_with_one_note = [&](const char* column, const Save* from,
                                         RecoveryAction action) {
    SalvageResult result =
        salvage_bytes(corrupt_column(save_to_bytes(world), "pops", column), from);
    BOOST_REQUIRE_EQUAL(result.notes.size(), 1U);
    BOOST_TEST((result.notes[0].action == action));
    BOOST_TEST((result.notes[0].cells.column == column));
    BOOST_CHECK((result.notes[0].cells.rows == RowRange{0, chunk_rows}));
    return std::move(result.state);
  };
  BOOST_TEST(compute_state_fingerprint(salvage_with_one_note(
                 "culture", &older, RecoveryAction::restored)) == world.fingerprint());
  const ColumnRef wealth = world.schema().column_named("pops", "wealth");
  const Snapshot borrowed = salvage_with_one_note("wealth", &older, RecoveryAction::borrowed);
  BOOST_TEST(borrowed.get(wealth, 7) == read_cell(older, wealth, 7));
  BOOST_TEST(borrowed.get(wealth, chunk_rows) == read_cell(world, wealth, chunk_rows));
  BOOST_TEST(salvage_with_one_note("wealth", nullptr, RecoveryAction::lost).get(wealth, 7) == 0U);
}

BOOST_AUTO_TEST_CASE(borrowing_follows_entities_and_strings_not_rows_and_offsets) {
  const World world = create_realm_world();
  const ColumnRef name = world.schema().column_named("characters", "name");
  Snapshot reversed(create_realm_world(60));
  std::vector<std::size_t> rows(reversed.rows(name.table));
  std::iota(rows.rbegin(), rows.rend(), 0);
  reversed.select_rows(name.table, rows);
  const Save older = open_save(save_to_bytes(reversed));
  const Bytes bytes = corrupt_column(corrupt_column(save_to_bytes(world), "characters", "name"),
                                     text_table, "byte");
  const Snapshot state = salvage_bytes(bytes, &older).state;
  std::size_t moved_count = 0;
  for (std::size_t row = 0; row < world.rows(name.table); ++row) {
    const auto older_row = find_entity(older, name.table, *entity_at(world, name.table, row));
    moved_count += older_row && *older_row != row ? 1 : 0;
    BOOST_TEST(read_text(state, state.get(name, row)) ==
               (older_row ? read_text(world, read_cell(world, name, row)) : ""));
  }
  BOOST_TEST(moved_count > 0U);
}

BOOST_AUTO_TEST_CASE(deleted_entities_are_not_borrowed_from_an_older_save) {
  const World world = create_realm_world();
  const Save older = open_save(save_to_bytes(create_realm_world(60)));
  const Snapshot state =
      salvage_bytes(corrupt_column(save_to_bytes(world), "characters", "id"), &older).state;
  const std::size_t table = world.schema().table_named("characters");
  BOOST_TEST(state.rows(table) > 0U);
  BOOST_TEST(state.rows(table) < older.rows(table));
  for (std::size_t row = 0; row < state.rows(table); ++row) {
    BOOST_TEST(find_entity(world, table, state.get({table, 0}, row)).has_value());
  }
}

BOOST_AUTO_TEST_CASE(only_an_earlier_save_of_the_same_campaign_is_borrowed_from) {
  const Bytes bytes = corrupt_column(save_to_bytes(create_village_world(5)), "villages", "grain");
  const Save later = open_save(save_to_bytes(create_village_world(6)));
  const Save other = open_save(save_to_bytes(World(create_village_world().rules(), 2)));
  expect_error(ErrorKind::usage, "later", [&] { salvage_bytes(bytes, &later); });
  expect_error(ErrorKind::incompatible, "another campaign", [&] { salvage_bytes(bytes, &other); });
  expect_error(ErrorKind::damaged, "zeros", [&] { salvage_bytes(Bytes(9'000)); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::salvage_test
