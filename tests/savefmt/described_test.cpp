// Saves of a game that has its own engine: keyed by its ids, with strings and no calendar.

#include <algorithm>
#include <mka/internal/table_shapes.hpp>
#include <mka/save/inspect.hpp>
#include <mka/save/salvage.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <numeric>

#include "migrate/migrate.hpp"
#include "savefmt/states.hpp"

namespace mka::test::described_test {
namespace {

constexpr std::size_t units = 0;
constexpr std::size_t orders = 1;
constexpr ColumnRef name{units, 1};
constexpr ColumnRef hp{units, 2};
constexpr ColumnRef target{units, 4};

Schema make_battle_schema() {
  TableInfo units_table{"units",
                        TableKind::described,
                        {{"id", Type::i32},
                         {"name", Type::string},
                         {"stats.hp", Type::u16},
                         {"alive", Type::boolean},
                         {"target", Type::link, "units"}}};
  units_table.keys = 1;
  TableInfo orders_table{"units@plan.orders",
                         TableKind::described,
                         {{"owner", Type::i32}, {"order", Type::u32}, {"text", Type::string}},
                         "units"};
  orders_table.keys = 2;
  Schema schema;
  schema.tables = {units_table, orders_table, make_tick_clock_table(), make_string_pool_table()};
  return schema;
}

/// Returns a state with the units [`first`, `end`). Each targets the next, and has two orders.
Snapshot make_battle_state(std::uint64_t step, std::size_t first, std::size_t end) {
  Identity identity;
  identity.game = "battle";
  Snapshot state(identity, make_battle_schema());
  state.resize(2, 1);
  state.set({2, 0}, 0, step);
  state.resize(units, end - first);
  state.resize(orders, 2 * (end - first));
  StringPool pool;
  for (std::size_t id = first; id < end; ++id) {
    const std::size_t row = id - first;
    state.set({units, 0}, row, id);
    state.set(name, row, pool.add("the unit that is called " + std::to_string(id)));
    state.set(hp, row, id + step);
    state.set({units, 3}, row, 1);
    state.set(target, row, make_link(id + 1 == end ? first : id + 1));
    for (std::size_t order = 0; order < 2; ++order) {
      state.set({orders, 0}, 2 * row + order, id);
      state.set({orders, 1}, 2 * row + order, 10 + order);
      state.set({orders, 2}, 2 * row + order, pool.add(order == 0 ? "march" : "hold"));
    }
  }
  pool.store(state);
  return state;
}

SalvageResult salvage_without_column(const StateView& state, std::string_view table,
                                     std::string_view column, const Save* older = nullptr) {
  return salvage_save(memory_source(corrupt_column(save_to_bytes(state), table, column)),
                      get_single_thread_workers(), older);
}

class Release final : public Definition {
 public:
  Release() {
    identity.game = "battle";
    schema = make_battle_schema();
    table_options.resize(schema.tables.size());
  }
  std::unique_ptr<Simulation> create(std::uint64_t, const WorldOptions&) const override {
    return nullptr;
  }
  bool can_load() const override { return false; }
  std::unique_ptr<Simulation> load(const StateView&, const WorldOptions&) const override {
    return nullptr;
  }

  Snapshot migrate_state(Snapshot state, std::vector<std::string> drop = {}) const {
    migrate::Notes notes;
    migrate::apply_renames(state, *this, notes);
    return migrate::conform_to_schema(state, save_format_version, *this, {.drop = std::move(drop)},
                                      notes)
        .state;
  }
};

BOOST_AUTO_TEST_SUITE(described)

BOOST_AUTO_TEST_CASE(losing_any_column_gives_a_valid_state_and_reports_exactness) {
  const Snapshot state = make_battle_state(9, 2, 12);
  const Save older = open_save(save_to_bytes(make_battle_state(5, 0, 10)));
  BOOST_CHECK(check_save_bytes(save_to_bytes(state)).status == CheckStatus::ok);
  for (const TableInfo& table : state.schema().tables) {
    for (const ColumnInfo& column : table.columns) {
      for (const Save* from : {&older, static_cast<const Save*>(nullptr)}) {
        BOOST_TEST_INFO_SCOPE(table.name << "." << column.name);
        const SalvageResult result = salvage_without_column(state, table.name, column.name, from);
        BOOST_CHECK(check_save_bytes(save_to_bytes(result.state)).status == CheckStatus::ok);
        BOOST_TEST(result.is_exact() ==
                   (compute_state_fingerprint(result.state) == compute_state_fingerprint(state)));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(cells_are_borrowed_by_the_games_own_id) {
  const Save older = open_save(save_to_bytes(make_battle_state(5, 0, 10)));
  const Snapshot numbers =
      salvage_without_column(make_battle_state(9, 2, 12), "units", "stats.hp", &older).state;
  BOOST_TEST(numbers.get(hp, 0) == 2U + 5);
  BOOST_TEST(numbers.get(hp, 9) == 0U);
  const Snapshot names =
      salvage_without_column(make_battle_state(9, 2, 12), "units", "name", &older).state;
  BOOST_TEST(cell_text(names, name, names.get(name, 0)) == "the unit that is called 2");
}

BOOST_AUTO_TEST_CASE(lists_of_lost_owners_are_removed_and_dangling_pointers_cleared) {
  const Snapshot state =
      salvage_without_column(make_battle_state(9, 0, chunk_rows + 3), "units", "id").state;
  BOOST_TEST(state.rows(units) == 3U);
  BOOST_TEST(state.rows(orders) == 6U);
  BOOST_TEST(state.get(target, 0) == make_link(chunk_rows + 1));
  BOOST_TEST(state.get(target, 2) == 0U);
}

BOOST_AUTO_TEST_CASE(a_list_that_lost_its_start_is_borrowed_entirely_or_emptied) {
  Snapshot state = make_battle_state(9, 0, chunk_rows / 2 + 2);
  std::vector<std::size_t> rows(state.rows(orders) - 1);
  std::iota(rows.begin(), rows.end(), std::size_t{1});
  state.select_rows(orders, rows);  // Now a list lies across two blocks.
  BOOST_TEST(salvage_without_column(state, "units@plan.orders", "order").state.rows(orders) == 2U);
  const Save older = open_save(save_to_bytes(make_battle_state(9, 0, chunk_rows / 2 + 2)));
  BOOST_TEST(compute_state_fingerprint(
                 salvage_without_column(state, "units@plan.orders", "order", &older).state) ==
             older.fingerprint());
}

BOOST_AUTO_TEST_CASE(strings_after_a_gap_or_in_the_older_save_are_recovered) {
  const Snapshot state = make_battle_state(9, 0, 2'000);
  const Snapshot alone = salvage_without_column(state, string_table, "byte").state;
  const auto lost_count = std::ranges::count(read_cells(alone, name, {0, 2'000}), 0U);
  BOOST_TEST(lost_count > 500, lost_count);
  BOOST_TEST(lost_count < 620, lost_count);  // A block has about 570 names.
  const Save older = open_save(save_to_bytes(make_battle_state(5, 0, 2'001)));
  BOOST_TEST(salvage_without_column(state, string_table, "byte", &older).is_exact());
}

BOOST_AUTO_TEST_CASE(a_patch_sets_strings_and_pointers_and_rejects_a_dangling_pointer) {
  Snapshot state = make_battle_state(9, 2, 12);
  const std::size_t row = locate_row(state, units, "@5").row;
  const std::vector<CellEdit> edits{{name, row, "Zoë"}, {target, row, "011"}};
  BOOST_CHECK((apply_edits(state, edits) == std::vector<std::string>{"Zoë", "11"}));
  BOOST_TEST(cell_text(open_save(save_to_bytes(state)), name, state.get(name, 3)) == "Zoë");
  const std::vector<CellEdit> invalid_edits{{target, row, "99"}};
  expect_error(ErrorKind::usage, "points at nothing", [&] { apply_edits(state, invalid_edits); });
}

BOOST_AUTO_TEST_CASE(a_migration_renames_nested_structs_and_widens_ids_and_flags) {
  Release release;
  auto& tables = release.schema.tables;
  tables[units].columns[0].type = tables[orders].columns[0].type = Type::i64;
  tables[units].columns[2].name = "body.hp";
  tables[units].columns[3].type = Type::u8;
  tables[orders].name = "units@queue.orders";
  release.renames = {{"units", "stats", "body"}, {"units", "plan", "queue"}};
  const Snapshot state = release.migrate_state(make_battle_state(9, 2, 12));
  BOOST_TEST(state.get(hp, 1) == 12U);
  BOOST_TEST(state.rows(orders) == 20U);
  BOOST_TEST(cell_text(state, target, state.get(target, 1)) == "4");
}

BOOST_AUTO_TEST_CASE(dropping_the_last_string_column_removes_the_string_table) {
  Release release;
  auto& tables = release.schema.tables;
  tables[units].columns.erase(tables[units].columns.begin() + 1);
  tables = {tables[units], make_tick_clock_table()};
  const Snapshot state =
      release.migrate_state(make_battle_state(9, 2, 12), {"units.name", "units@plan.orders"});
  BOOST_TEST(state.rows(units) == 10U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::described_test
