// Tests the cells and writers that a single recording identifies when many cells differ.

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <map>
#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/diff/report.hpp>
#include <mka/game.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>
#include <random>
#include <utility>

#include "mine_game.hpp"

namespace diagnostics_test {

using namespace mka;
using namespace mka::test;

namespace {

/// A change that the recorded run makes in the last step, and the replay does not.
struct Bug {
  enum class Target : std::uint8_t { cells, variables, new_variables, lost_row, extra_row, total };
  Target target = Target::cells;
  std::map<std::size_t, std::int64_t> deltas = {};
};
Bug bug;
constexpr std::uint64_t last_step = 2;

struct Farm : Table<"farms"> {
  using Total = Column<Farm, "total", std::int64_t>;
  using Grain = Column<Farm, "grain", std::int64_t>;
};
using Debt = NumberVar<Farm, "debt", std::int64_t>;
using Curse = NumberVar<Farm, "curse", std::int64_t>;

Ref<Farm> make_farm_ref(std::size_t row) { return Ref<Farm>{static_cast<std::uint32_t>(row)}; }

void define_farms(Game& game) {
  const auto rows = static_cast<std::size_t>(game.setting("rows", 100, 1, 1'000'000, ""));
  const auto debts = static_cast<std::size_t>(game.setting("debts", 0, 0, 1'000'000, ""));
  game.table<Farm::Total, Farm::Grain>({.rows = rows});
  game.variables<Debt, Curse>();
  game.start("lend", [=](WriteVar<Debt> debt) {
    for (std::size_t row = 0; row < debts; ++row) debt.set(make_farm_ref(row), 5);
  });
  game.system("count", Every::day, [](Read<Farm::Grain> grain, WriteAny<Farm::Total> total) {
    total[make_farm_ref(0)] =
        grain[make_farm_ref(7)] + (bug.target == Bug::Target::total ? bug.deltas.at(0) : 0);
  });
  game.system("sow", Every::day, [=](WriteAny<Farm::Grain> grain) {
    for (std::size_t row = 0; row < rows; row += 7) grain[make_farm_ref(row)] += 3;
  });
  game.system("blight", Every::day,
              [](Now now, WriteAny<Farm::Grain> grain, WriteVar<Debt> debt, WriteVar<Curse> curse) {
                if (now.step + 1 != last_step) return;
                for (const auto& [row, delta] : bug.deltas) {
                  if (bug.target == Bug::Target::cells) grain[make_farm_ref(row)] += delta;
                  if (bug.target == Bug::Target::variables) debt.add(make_farm_ref(row), delta);
                  if (bug.target == Bug::Target::new_variables)
                    curse.set(make_farm_ref(row), delta);
                }
              });
  game.system("reap", Every::day,
              [](WriteAny<Farm::Grain> grain) { grain[make_farm_ref(1)] += 1; });
}

struct Unit {
  std::uint32_t id = 0;
  std::int32_t hp = 0;
  std::int16_t x = 0;
};
struct Army {
  std::vector<Unit> units;
};
void describe(Describe<Army>& army) {
  army.table("units", &Army::units, key("id", &Unit::id))
      .field("x", &Unit::x)
      .field("hp", &Unit::hp);
}

void define_army(Attach<Army>& game) {
  const auto rows = static_cast<std::uint32_t>(game.setting("rows", 100, 1, 1'000'000, ""));
  game.start([rows](std::uint64_t /*seed*/) {
    Army army;
    for (std::uint32_t row = 0; row < rows; ++row) army.units.push_back({2 * row + 10, 100});
    return army;
  });
  game.step([](Army& army) {
    const bool last = ++army.units[0].x == last_step;
    end_part("march");
    for (const auto& [row, delta] : last ? bug.deltas : Bug().deltas) {
      const auto iterator = army.units.begin() + static_cast<std::ptrdiff_t>(row);
      if (bug.target == Bug::Target::cells) iterator->hp += static_cast<std::int32_t>(delta);
      if (bug.target == Bug::Target::extra_row) army.units.insert(iterator, {iterator->id - 1, 1});
      if (bug.target == Bug::Target::lost_row) army.units.erase(iterator);
    }
    end_part("fight");
    for (Unit& unit : army.units) unit.hp += 1;
    end_part("heal");
  });
  game.restorable();
}

const Catalog games{{{"farms", "", define_farms}, {"army", "", attach(define_army)}}};

using BetweenStepsCallback = std::function<void(Simulation&)>;

/// Records `game` with the `planted` bug. Calls `between` after the first step is recorded.
SourcePtr record_with_bug(Bug planted, const std::string& game, const Settings& settings,
                          const BetweenStepsCallback& between = {}, std::uint64_t steps = last_step,
                          std::uint64_t keyframe_interval = 0) {
  bug = std::move(planted);
  const auto world = games.define(game, settings)->create(1, {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, *world, {.keyframe_interval = keyframe_interval, .history_budget = 0});
  while (world->clock().step < steps) {
    recorder.step();
    if (between && world->clock().step == 1) between(*world);
  }
  recorder.finish();
  bug = {};
  return memory_source(std::move(sink.bytes), "game.mkr");
}

Desync require_desync(const SourcePtr& source, const Catalog& catalog = games) {
  const auto desync = bisect(Recording(source), catalog, {.world = {.threads = 1}});
  BOOST_REQUIRE(desync);
  BOOST_REQUIRE(!desync->columns.empty());
  return *desync;
}

std::string get_source_routine_name(const Desync& desync) {
  return desync.divergence_source && desync.divergence_source->routine
             ? desync.divergence_source->routine->name
             : "";
}

struct Pattern {
  std::size_t count;   ///< 0 for as many as fit.
  std::size_t stride;  ///< 0 for scattered.
};
constexpr std::array<Pattern, 10> patterns{
    {{2, 0}, {3, 0}, {20, 0}, {300, 0}, {2, 1}, {3, 1}, {20, 1}, {300, 1}, {0, 100}, {0, 1}}};

std::map<std::size_t, std::int64_t> generate_deltas(Pattern pattern, std::size_t rows,
                                                    bool has_equal_deltas,
                                                    std::mt19937_64& random) {
  std::map<std::size_t, std::int64_t> deltas;
  const std::size_t count = pattern.count != 0 ? pattern.count : rows / pattern.stride;
  std::size_t next = pattern.stride == 0 ? 0 : random() % (rows - (count - 1) * pattern.stride);
  for (; deltas.size() < count; next += pattern.stride) {
    deltas[pattern.stride == 0 ? static_cast<std::size_t>(random() % rows) : next] =
        has_equal_deltas ? 1 : static_cast<std::int64_t>(1 + random() % 999);
  }
  return deltas;
}

/// Fails the test if a reported value is incorrect. Returns whether `column` reports any cell.
bool check_reported_cells(const DifferingColumn& column, const Bug& planted) {
  for (const DifferingCell& cell : column.cells) {
    const bool is_unmatched = planted.target == Bug::Target::new_variables;
    const std::size_t row = is_unmatched ? get_id_slot(cell.entity.value()) : cell.row;
    BOOST_REQUIRE(planted.deltas.contains(row));
    BOOST_REQUIRE(cell.values[1].has_value() == !is_unmatched);
    if (is_unmatched) {
      BOOST_REQUIRE(cell.key.ends_with("value " + std::to_string(planted.deltas.at(row))));
    } else {
      BOOST_REQUIRE(
          std::cmp_equal(cell.values[0].value().raw - cell.values[1]->raw, planted.deltas.at(row)));
    }
  }
  BOOST_REQUIRE(column.cell_count == 0 || column.cell_count == planted.deltas.size());
  return !column.cells.empty();
}

/// Each pattern's true recovery rate is at least 94%, which 20 samples can't distinguish from 90%.
/// So each pattern must reach 80%, and all patterns together the documented 90%.
void check_patterns(const std::string& game, Bug::Target target, std::size_t rows,
                    const std::string& routine) {
  constexpr int sample_count = 20;
  Settings settings{{"rows", std::to_string(rows)}};
  if (target == Bug::Target::variables) settings["debts"] = settings["rows"];
  std::mt19937_64 random(rows);
  std::size_t found_count = 0;
  std::size_t accurate_estimate_count = 0;
  for (const Pattern pattern : patterns) {
    int pattern_found_count = 0;
    for (int sample = 0; sample < sample_count; ++sample) {
      const Bug planted{target, generate_deltas(pattern, rows, sample % 2 == 0, random)};
      const Desync desync = require_desync(record_with_bug(planted, game, settings));
      const DifferingColumn& column = desync.columns[0];
      BOOST_REQUIRE(get_source_routine_name(desync) == routine);
      pattern_found_count += check_reported_cells(column, planted) ? 1 : 0;
      const std::size_t reported_count = std::max(column.cell_count, column.estimated_cell_count);
      accurate_estimate_count +=
          reported_count <= 3 * planted.deltas.size() && planted.deltas.size() <= 3 * reported_count
              ? 1
              : 0;
    }
    BOOST_TEST(pattern_found_count >= 16, game << ", " << rows << " rows, count " << pattern.count
                                               << ", stride " << pattern.stride << ": "
                                               << pattern_found_count << " of " << sample_count);
    found_count += static_cast<std::size_t>(pattern_found_count);
  }
  const std::size_t total_count = patterns.size() * sample_count;
  BOOST_TEST(10 * found_count >= 9 * total_count, "found " << found_count << " of " << total_count);
  BOOST_TEST(10 * accurate_estimate_count >= 9 * total_count,
             "estimated " << accurate_estimate_count << " of " << total_count);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(diagnostics)

BOOST_AUTO_TEST_CASE(any_number_of_differing_cells_yields_a_row_and_no_wrong_value) {
  for (const std::size_t rows : {1'600, 20'000})
    check_patterns("farms", Bug::Target::cells, rows, "blight");
}

BOOST_AUTO_TEST_CASE(differing_and_unmatched_variables_yield_a_row_and_no_wrong_value) {
  check_patterns("farms", Bug::Target::variables, 600, "blight");
  check_patterns("farms", Bug::Target::new_variables, 700, "blight");
}

BOOST_AUTO_TEST_CASE(differing_cells_of_an_attached_game_yield_a_row_and_no_wrong_value) {
  check_patterns("army", Bug::Target::cells, 3'000, "fight");
}

BOOST_AUTO_TEST_CASE(a_row_that_shifts_all_later_ones_is_named_by_its_id) {
  for (const Bug::Target target : {Bug::Target::lost_row, Bug::Target::extra_row}) {
    const Desync desync =
        require_desync(record_with_bug({target, {{1'030, 0}}}, "army", {{"rows", "3000"}}));
    const bool is_lost = target == Bug::Target::lost_row;
    BOOST_TEST(desync.columns[0].get_name() == "units.id");
    BOOST_REQUIRE(desync.columns[0].cells.size() == 1U);
    BOOST_TEST(desync.columns[0].cells[0].key == (is_lost ? "id 2070" : "id 2069"));
    BOOST_TEST(desync.columns[0].cells[0].row == 1'030U);
    BOOST_TEST(desync.columns[0].cells[0].values[0].has_value() == !is_lost);
    BOOST_TEST(get_source_routine_name(desync) == "fight");
  }
}

BOOST_AUTO_TEST_CASE(the_next_keyframe_recovers_every_cell) {
  std::mt19937_64 random(1);
  const Bug planted{Bug::Target::cells, generate_deltas({300, 0}, 2'000, true, random)};
  const auto bisect_with_keyframe = [&](std::uint64_t step) {
    return require_desync(record_with_bug(planted, "farms", {{"rows", "2000"}}, {}, 6, step));
  };
  const Desync same = bisect_with_keyframe(last_step);
  BOOST_TEST(same.columns[0].cell_count == 300U);
  BOOST_TEST(check_reported_cells(same.columns[0], planted));
  BOOST_TEST(!same.keyframe);
  const Desync later = bisect_with_keyframe(5);
  BOOST_TEST(later.columns[0].cell_count == 0U);
  BOOST_TEST(later.keyframe.value().step == 5U);
  BOOST_TEST(later.keyframe->columns.at(0).cell_count == 300U);
}

BOOST_AUTO_TEST_CASE(each_kind_of_routine_is_named_with_its_line) {
  const std::map<Defect, std::string> routines{
      {Defect::system, "dig"},    {Defect::message, "sell"},  {Defect::command, "bribe"},
      {Defect::timer, "plan"},    {Defect::variable, "plan"}, {Defect::creation, "staff"},
      {Defect::deletion, "staff"}};
  const SourcePtr reference = record_game(make_mine_catalog(Defect::none), "mining", {}, 7);
  for (const auto& [defect, routine] : routines) {
    const SourcePtr faulty = record_game(make_mine_catalog(defect), "mining", {}, 7);
    const Desync desync = require_desync(faulty, make_mine_catalog(Defect::none));
    BOOST_REQUIRE(get_source_routine_name(desync) == routine);
    BOOST_TEST(desync.divergence_source->routine->source.starts_with("mine_game.cpp:"));
    // A system's messages, variables and deletions wait for the end of its stage.
    BOOST_TEST(
        desync.divergence_source->is_delivery ==
        (defect == Defect::message || defect == Defect::variable || defect == Defect::deletion));
    BOOST_TEST(desync.candidates.empty());
    const RecordingDiff files =
        diff_recordings(std::vector{Recording(faulty), Recording(reference)});
    BOOST_TEST(get_source_routine_name(files.desync.value()) == routine);
  }
}

BOOST_AUTO_TEST_CASE(a_write_between_steps_is_attributed_to_no_routine) {
  const BetweenStepsCallback write_tracked = [](Simulation& world) {
    probe_of(world).poke(world.schema().column_named("farms", "grain"), 7, 5);
  };
  const BetweenStepsCallback write_untracked = [](Simulation& world) {
    const std::byte* cell =
        world.read(world.schema().column_named("farms", "grain"), {7, 8}, nullptr);
    *reinterpret_cast<std::int64_t*>(const_cast<std::byte*>(cell)) += 5;
  };
  const BetweenStepsCallback write_attached = [](Simulation& world) {
    static_cast<Army*>(get_attached_game(world))->units[7].hp += 5;
  };
  for (const auto& [game, between] :
       {std::pair("farms", write_tracked), {"farms", write_untracked}, {"army", write_attached}}) {
    const Desync desync = require_desync(record_with_bug({}, game, {}, between));
    BOOST_TEST(!desync.divergence_source);
    BOOST_TEST(desync.candidates.empty());
    BOOST_TEST(desync.external_write.value().is_before_step);
    BOOST_TEST(desync.external_write->column == desync.columns[0].get_name());
    BOOST_TEST(desync.columns[0].column == (game == std::string("army") ? "hp" : "grain"));
    BOOST_TEST(check_reported_cells(desync.columns[0], {Bug::Target::cells, {{7, 5}}}));
  }
}

BOOST_AUTO_TEST_CASE(an_external_write_is_not_attributed_to_a_routine_that_adds_to_it) {
  const BetweenStepsCallback write_externally = [](Simulation& world) {
    const std::byte* cell =
        world.read(world.schema().column_named("farms", "grain"), {14, 15}, nullptr);
    *reinterpret_cast<std::int64_t*>(const_cast<std::byte*>(cell)) += 5;
  };
  const SourcePtr faulty = record_with_bug({}, "farms", {}, write_externally);
  const std::vector recordings{Recording(faulty), Recording(record_with_bug({}, "farms", {}))};
  for (const Desync& desync :
       {require_desync(faulty), diff_recordings(recordings).desync.value()}) {
    BOOST_TEST(desync.may_be_external_write);
    BOOST_TEST(headline(desync).ends_with("by system 'sow' or an external write."));
    BOOST_TEST(std::ranges::count(facts(desync), "Written by", &Fact::label) == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_routine_that_overwrites_the_cell_is_its_proven_writer) {
  const Desync desync =
      require_desync(record_with_bug({Bug::Target::total, {{0, 5}}}, "farms", {}));
  BOOST_TEST(get_source_routine_name(desync) == "count");
  BOOST_TEST(std::ranges::count(facts(desync), "Written by", &Fact::label) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace diagnostics_test
