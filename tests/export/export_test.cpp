#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <fstream>
#include <mka/replay/history.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/inspect.hpp>
#include <mka/save/sqlite.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/probe.hpp>
#include <sstream>

#include "export/battle.hpp"
#include "savefmt/states.hpp"

#ifdef MKA_HAS_SQLITE
#include <sqlite3.h>
#endif

namespace mka::test {
namespace {

std::string export_table(const StateView& state, const ExportOptions& options) {
  std::string text;
  TableExporter(state.schema(), options, [&](std::string_view lines) {
    text += lines;
  }).add(state, get_single_thread_workers());
  return text;
}

Recording record_village(std::uint64_t steps, std::uint64_t fault_step = 0) {
  World world = create_village_world(0);
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = 50});
  for (std::uint64_t step = 1; step <= steps; ++step) {
    if (step == fault_step)
      probe_of(world).poke(world.schema().column_named("villages", "grain"), 0, 9'999);
    recorder.step(world.ask_bots());
  }
  recorder.finish();
  return Recording(memory_source(std::move(sink.bytes)));
}

void append_history(std::string& text, const Recording& recording, const Catalog& games,
                    std::string_view every, StepRange range) {
  export_history(recording, games, {.table = "villages"}, {range, parse_period(every)},
                 [&](std::string_view lines) { text += lines; });
}

/// Returns the concatenated exports of the state at each of `steps`, with one header line.
std::string export_each_step(std::initializer_list<int> steps) {
  std::string text;
  for (const int step : steps) {
    const std::string csv = export_table(create_village_world(step),
                                         {.table = "villages", .steps = true, .row_numbers = true});
    text += text.empty() ? csv : csv.substr(csv.find('\n') + 1);
  }
  return text;
}

}  // namespace

BOOST_AUTO_TEST_CASE(csv_is_valid_utf8_and_escapes_formulas) {
  BOOST_TEST(export_table(make_battle_state(), {.table = "units"}) ==
             "id,name,target,position.x,alive,seed,gold,blob\n"
             "7,Ann,-1,0.1,true,18446744073709551615,140737488355327.99998,01ff\n"
             "-1,\"B\xC3\xB6\xEF\xBF\xBD, \xEF\xBF\xBD\",null,nan,false,1,1.5,\"\"\n"
             "0,\"'=1+1\",7,-2,true,2,0,\"\"\n");
}

BOOST_AUTO_TEST_CASE(json_preserves_every_digit) {
  std::istringstream lines(
      export_table(make_battle_state(), {.table = "units", .format = TextFormat::json_lines}));
  std::string line;
  std::getline(lines, line);
  BOOST_TEST(line == R"({"id":7,"name":"Ann","target":-1,"position.x":0.1,"alive":true,)"
                     R"("seed":18446744073709551615,"gold":140737488355327.99998,"blob":"01ff"})");
  std::getline(lines, line);
  BOOST_TEST(line == R"({"id":-1,"name":"B\u00f6\ufffd, \ufffd","target":null,"position.x":"nan",)"
                     R"("alive":false,"seed":1,"gold":1.5,"blob":""})");
}

BOOST_AUTO_TEST_CASE(added_columns_are_renamed_on_a_name_conflict) {
  BOOST_TEST(export_table(make_battle_state(), {.table = "sqlite_tiles",
                                                .columns = {"step", "row"},
                                                .steps = true,
                                                .row_numbers = true}) ==
             "step_,row_,step,row\n5,0,3,1\n");
  BOOST_CHECK_THROW(export_table(make_battle_state(), {.table = "units", .columns = {"id", "id"}}),
                    Error);
  BOOST_CHECK_THROW(export_table(make_battle_state(), {.table = "units", .columns = {"hp"}}),
                    Error);
}

BOOST_AUTO_TEST_CASE(referrers_of_a_described_row_include_lists_and_pointers) {
  const Snapshot state = make_battle_state();
  const auto found = find_referrers(state, {0, 0}, /*with_pointers=*/true);
  BOOST_REQUIRE_EQUAL(found.size(), 2);
  BOOST_TEST((found[0].kind == Referrers::Kind::pointer));
  BOOST_TEST((found[0].rows == std::vector<std::size_t>{2}));
  BOOST_TEST((found[1].kind == Referrers::Kind::list));
  BOOST_TEST((found[1].rows == (std::vector<std::size_t>{0, 1})));
  BOOST_TEST(find_referrers(state, {0, 1}, true).at(0).rows.at(0) == 0);  // The id -1.
  BOOST_TEST(find_referrers(state, {0, 1}, false).empty());
}

BOOST_AUTO_TEST_CASE(a_history_has_the_state_of_each_period) {
  const Recording recording = record_village(370);
  const auto export_periods = [&](std::string_view every, StepRange range) {
    std::string text;
    append_history(text, recording, make_catalog(), every, range);
    return text;
  };
  BOOST_TEST(export_periods("1", {48, 52}) == export_each_step({48, 49, 50, 51, 52}));
  BOOST_TEST(export_periods("145", {3, 160}) == export_each_step({3, 148}));
  BOOST_TEST(export_periods(" Week ", {3, 23}) == export_each_step({3, 10, 17}));
  BOOST_TEST(export_periods("18446744073709551615", {3, 23}) == export_each_step({3}));
  BOOST_REQUIRE_EQUAL(recording.get_start_clock().date().text(), "1200-01-01");
  BOOST_TEST(export_periods("month", {3, 89}) == export_each_step({3, 31, 59}));
  BOOST_TEST(export_periods("year", {3, 370}) == export_each_step({3, 365}));
  for (const char* invalid_period : {"0", "-1", "fortnight", ""})
    BOOST_CHECK_THROW(parse_period(invalid_period), Error);
}

BOOST_AUTO_TEST_CASE(a_history_of_keyframes_needs_no_game) {
  const Recording recording = record_village(110);
  std::string text;
  append_history(text, recording, {}, "50", {0, 110});
  BOOST_TEST(text == export_each_step({0, 50, 100}));
  BOOST_CHECK_THROW(append_history(text, recording, {}, "49", {0, 110}), Error);
}

BOOST_AUTO_TEST_CASE(a_history_ends_where_the_replay_diverges) {
  std::string text;
  BOOST_CHECK_THROW(append_history(text, record_village(40, 25), make_catalog(), "10", {0, 40}),
                    Error);
  BOOST_TEST(text == export_each_step({0, 10, 20}));
}

#ifdef MKA_HAS_SQLITE

namespace {

class Database {
 public:
  explicit Database(const StateView& state) {
    export_sqlite(state, directory_.get_path("state.db"));
    sqlite3_open(directory_.get_path("state.db").string().c_str(), &handle_);
  }
  ~Database() { sqlite3_close(handle_); }
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  /// Runs `sql`, and returns every cell of the result followed by '|'.
  std::string run_query(const std::string& sql) const {
    std::string text;
    const auto append_row = [](void* out, int count, char** cells, char**) {
      for (const char* cell : std::span(cells, static_cast<std::size_t>(count))) {
        static_cast<std::string*>(out)->append(cell == nullptr ? "NULL" : cell).append("|");
      }
      return 0;
    };
    BOOST_REQUIRE_MESSAGE(
        sqlite3_exec(handle_, sql.c_str(), append_row, &text, nullptr) == SQLITE_OK,
        sqlite3_errmsg(handle_));
    return text;
  }

  double read_double(const char* sql) const {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(handle_, sql, -1, &statement, nullptr);
    BOOST_TEST(sqlite3_step(statement) == SQLITE_ROW);
    const double value = sqlite3_column_double(statement, 0);
    sqlite3_finalize(statement);
    return value;
  }

 private:
  TemporaryDirectory directory_;
  sqlite3* handle_ = nullptr;
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_database_has_every_table_with_keys_that_join) {
  const World world = create_realm_world();
  const Database database(world);
  const auto format_row_count = [&](const std::string& table) {
    return std::to_string(world.rows(world.schema().table_named(table))) + '|';
  };
  BOOST_TEST(database.run_query("PRAGMA integrity_check") == "ok|");
  for (const TableInfo& table : world.schema().tables) {
    BOOST_TEST(database.run_query("SELECT count(*) FROM \"" + table.name + '"') ==
               format_row_count(table.name));
  }
  BOOST_TEST(database.run_query("SELECT count(*) FROM pops JOIN provinces p ON province = p.row") ==
             format_row_count("pops"));
  BOOST_TEST(
      database.run_query("SELECT count(*) FROM borders JOIN provinces p ON \"to\" = p.row") ==
      format_row_count("borders"));
  BOOST_TEST(database.run_query("SELECT count(*) FROM provinces JOIN countries ON owner = id") ==
             database.run_query("SELECT count(owner) FROM provinces"));
  BOOST_TEST(database.run_query("PRAGMA foreign_key_check(pops); PRAGMA foreign_key_check(borders)")
                 .empty());
  const ColumnRef name = world.schema().column_named("provinces", "name");
  BOOST_TEST(database.run_query("SELECT name FROM provinces WHERE row = 9") ==
             cell_text(world, name, read_cell(world, name, 9)) + '|');
}

BOOST_AUTO_TEST_CASE(a_database_joins_named_rows_by_name) {
  const Database database(create_and_run_world("trade", {}, 0));
  BOOST_TEST(database.run_query("SELECT p.\"price[tea]\", g.row FROM provinces p JOIN goods g "
                                "ON produces = g.row_name WHERE p.row_name = 'upper_vale'") ==
             "12.0|2|");
  BOOST_TEST(database.run_query("SELECT \"to\" FROM road WHERE \"from\" = 'delta'") ==
             "harbour|vale|");
  BOOST_TEST(database.run_query("PRAGMA foreign_key_check").empty());
}

BOOST_AUTO_TEST_CASE(a_database_has_a_list_under_the_number_and_the_name_of_its_index) {
  const Database database(create_battle_with_named_list());
  BOOST_TEST(database.run_query("SELECT sum(goal) FROM \"units@orders[1]\"") == "93|");
  BOOST_TEST(database.run_query("SELECT sum(goal) FROM \"units@orders[night]\"") == "93|");
}

BOOST_AUTO_TEST_CASE(a_database_preserves_exact_values_and_row_order) {
  const Database database(make_battle_state());
  BOOST_TEST(database.run_query(
                 "SELECT id, target, alive, seed, gold, hex(blob) FROM units ORDER BY rowid") ==
             "7|-1|1|18446744073709551615|140737488355327.99998|01FF|"
             "-1|NULL|0|1|1.5||"
             "0|7|1|2|0||");
  BOOST_TEST(
      database.run_query("SELECT \"position.x\", typeof(name), name FROM units WHERE id = -1") ==
      "nan|blob|B\xC3\xB6\xC3, \xFF|");
  BOOST_TEST(
      database.run_query(
          "SELECT name, goal FROM \"units@orders\" JOIN units ON owner = id ORDER BY goal") ==
      "Ann|30|Ann|31|=1+1|32|");
  BOOST_TEST(database.run_query("PRAGMA foreign_key_check").empty());
  BOOST_TEST(database.run_query("SELECT row_, row, Step, step_ FROM _sqlite_tiles") == "0|1|2|3|");
}

BOOST_AUTO_TEST_CASE(a_database_preserves_negative_zero_and_nan_bits) {
  Snapshot state = make_battle_state();
  const ColumnRef column = state.schema().column_named("units", "position.x");
  state.set(column, 0, 0x8000'0000);
  state.set(column, 1, 0x7FC0'0123);
  const Database database(state);
  BOOST_TEST(std::signbit(database.read_double("SELECT \"position.x\" FROM units WHERE id = 7")));
  BOOST_TEST(database.run_query("SELECT id FROM units WHERE \"position.x\" = -2") == "0|");
  BOOST_TEST(database.run_query("SELECT \"position.x\" FROM units WHERE id = -1") ==
             "nan(0x7fc00123)|");
}

BOOST_AUTO_TEST_CASE(a_database_is_not_replaced_beside_a_journal) {
  for (const std::string suffix : {"-wal", "-shm", "-journal"}) {
    const DirectoryFixture directory;
    const Path path = directory.path / "game.db";
    const std::uint64_t old_size = export_sqlite(make_battle_state(), path);
    const auto create_journal = [&](std::uint64_t /*position*/, std::uint64_t /*end*/) {
      std::ofstream(directory.path / ("game.db" + suffix)) << "pages";
    };
    expect_error(ErrorKind::system, "game.db" + suffix,
                 [&] { export_sqlite(create_realm_world(1), path, create_journal); });
    BOOST_TEST(std::filesystem::file_size(path) == old_size);
    std::filesystem::remove(path);
    expect_error(ErrorKind::system, "game.db" + suffix,
                 [&] { export_sqlite(make_battle_state(), path); });
    BOOST_TEST(directory.list_files().size() == 1U);
  }
}

#endif

}  // namespace mka::test
