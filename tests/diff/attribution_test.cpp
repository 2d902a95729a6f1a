// A report must attribute a divergence only to the planted fault, and must do so if it is provable.

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <memory>
#include <mka/diff/bisect.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/replay/recorder.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "mine_game.hpp"
#include "planted/planted_game.hpp"
#include "temporary_directory.hpp"

namespace mka::test::planted {
namespace {

constexpr std::uint32_t seed_count = 150;
/// Without a history, the reports come from diagnostics.
constexpr std::array<std::uint32_t, 2> history_budgets{0, default_history_budget};

Catalog create_catalog(const Plan& plan, bool is_faulty) {
  return {{{"planted", "", Machine(plan, is_faulty).create_source()}}};
}

std::unique_ptr<Simulation> create_simulation(const Plan& plan, bool is_faulty) {
  return create_catalog(plan, is_faulty).define("planted")->create(1, {.threads = 1});
}

std::vector<Command> create_commands(const Plan& plan, const Simulation& simulation) {
  std::vector<Command> commands;
  for (std::size_t index = 0; index < plan.command_count; ++index) {
    commands.push_back(input_for(simulation.definition(), plan.routines[index], {}));
    commands.back().sequence = static_cast<std::uint32_t>(index);
  }
  return commands;
}

/// `saves_between_steps` has the game read its state after the write between steps.
SourcePtr record_driven(const Plan& plan, bool is_faulty, std::uint32_t history_budget = 0,
                        bool saves_between_steps = false) {
  const auto simulation = create_simulation(plan, is_faulty);
  MemorySink sink;
  Recorder recorder(sink, *simulation, {.history_budget = history_budget});
  while (simulation->clock().step < fault_step) {
    Machine(plan, is_faulty).write_between_steps(state_of<Board>(*simulation));
    if (MemorySink save; saves_between_steps) write_save(*simulation, save, simulation->workers());
    recorder.step(create_commands(plan, *simulation));
  }
  recorder.finish();
  return memory_source(std::move(sink.bytes), is_faulty ? "faulty.mkr" : "reference.mkr");
}

Desync diff_sources(const SourcePtr& first, const SourcePtr& second) {
  return diff_recordings(std::vector{Recording(first), Recording(second)}).desync.value();
}

/// Runs a faulty guest against a host, and returns the report as its ticket stores it.
Desync create_ticket_report(const Plan& plan) {
  const auto host = create_simulation(plan, false);
  const auto guest = create_simulation(plan, true);
  LiveSession host_session(*host, LiveRole::host);
  LiveSession guest_session(*guest, LiveRole::guest);
  host_session.add_peer(1);
  guest_session.add_peer(0);
  for (std::uint64_t step = 0; step <= fault_step; ++step) {
    for (int round = 0; round < 10; ++round) {
      host_session.receive(1, guest_session.outgoing(0));
      guest_session.receive(0, host_session.outgoing(1));
    }
    if (step == fault_step) break;
    Machine(plan, true).write_between_steps(state_of<Board>(*guest));
    host_session.step(create_commands(plan, *host));
    guest_session.step(create_commands(plan, *guest));
  }
  LiveEvent event;
  while (!event.desync) event = guest_session.next_event().value();
  MemorySink ticket;
  write_ticket(*event.desync, nullptr, ticket);
  return read_ticket(memory_source(std::move(ticket.bytes))).desync.report;
}

/// Returns whether hashes can isolate the fault. A step's commands share one write log entry.
bool is_provable(const Plan& plan, bool is_start_read) {
  if (!plan.fault_routine) return is_start_read;
  if (*plan.fault_routine < plan.command_count) return is_start_read && plan.command_count == 1;
  return is_start_read || *plan.fault_routine > 0;
}

void check_report(const Plan& plan, const Desync& desync, bool must_be_proven) {
  BOOST_TEST(desync.step == fault_step);
  BOOST_TEST(desync.columns.at(0).get_name() == plan.get_column_name());
  const std::string expected = plan.fault_routine ? plan.routines[*plan.fault_routine] : "outside";
  std::set<std::string> named;
  if (desync.divergence_source) named.insert(desync.divergence_source->routine.value().name);
  if (desync.external_write) named.insert("outside");
  if (must_be_proven) BOOST_TEST(named.size() == 1U);
  if (named.empty()) {
    for (const RoutineLabel& candidate : desync.candidates) named.insert(candidate.name);
    if (desync.may_be_external_write) named.insert("outside");
  } else {
    BOOST_TEST(!desync.may_be_external_write);
  }
  BOOST_TEST(named.contains(expected), "the report omits " << expected);
  for (const DifferingCell& cell : desync.columns[0].cells) {
    if (!cell.writer || cell.writer->kind == CellWriter::Kind::routine_or_before_step) continue;
    BOOST_TEST((cell.writer->name.empty() ? "outside" : cell.writer->name) == expected);
  }
}

template <class Check>
void check_each_plan(bool is_watched, const Check& check_plan) {
  for (std::uint32_t seed = 0; seed < seed_count; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) { check_plan(Plan(seed, is_watched), seed); }
  }
}

struct Unit {
  std::int32_t id = 0;
  std::int32_t level = 0;
};
struct Roster {
  std::vector<Unit> units;
};

void describe(Describe<Roster>& state) {
  state.table("units", &Roster::units, key("id", &Unit::id)).field("level", &Unit::level);
}

/// A game whose step leaves the units with these `ids`.
Catalog create_roster_catalog(const std::vector<std::int32_t>& ids) {
  GameSource source;
  source.define = [ids](const GameRequest& request) {
    Attach<Roster> game(request.name, request.settings);
    game.start([](std::uint64_t /*seed*/) { return Roster(); });
    game.step([ids](Roster& roster) {
      for (const std::int32_t id : ids) roster.units.push_back({id, 1 + id % 2});
    });
    return std::move(game).finish();
  };
  return {{{"roster", "", source}}};
}

Desync bisect_rosters(const std::array<std::vector<std::int32_t>, 2>& ids,
                      std::uint32_t history_budget) {
  const auto simulation = create_roster_catalog(ids[0]).define("roster")->create(1, {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, *simulation, {.history_budget = history_budget});
  recorder.step();
  recorder.finish();
  const Recording recording(memory_source(std::move(sink.bytes)));
  return bisect(recording, create_roster_catalog(ids[1]), {.world = {.threads = 1}}).value();
}

/// An amount that each of the parts "first" and "second" adds to each of two units' levels.
using LevelWrites = std::array<std::array<std::int32_t, 2>, 2>;

Catalog create_levelling_catalog(const LevelWrites& writes) {
  GameSource source;
  source.define = [writes](const GameRequest& request) {
    Attach<Roster> game(request.name, request.settings);
    game.start([](std::uint64_t /*seed*/) { return Roster{{{1, 0}, {2, 0}}}; });
    game.step([writes](Roster& roster) {
      for (const std::size_t part : {0U, 1U}) {
        for (const std::size_t row : {0U, 1U}) roster.units[row].level += writes[part][row];
        end_part(part == 0 ? "first" : "second");
      }
    });
    game.restorable();
    return std::move(game).finish();
  };
  return {{{"roster", "", source}}};
}

/// Bisects one step between a build that writes nothing and one that makes the `writes`.
Desync bisect_level_writes(const LevelWrites& writes) {
  const Catalog reference = create_levelling_catalog({});
  const auto simulation = reference.define("roster")->create(1, {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, *simulation);
  recorder.step();
  recorder.finish();
  return bisect_sides(memory_source(std::move(sink.bytes)),
                      {make_thread_launcher(reference),
                       make_thread_launcher(create_levelling_catalog(writes))},
                      {}, {.world = {.threads = 1}})
      .desync.value();
}

/// Checks that each row that is reported in one run only is missing from the other. Returns how
/// many there are.
std::size_t check_unmatched_rows(const Desync& desync,
                                 const std::array<std::vector<std::int32_t>, 2>& ids) {
  std::size_t unmatched_row_count = 0;
  for (const DifferingColumn& column : desync.columns) {
    for (const DifferingCell& cell : column.cells) {
      if (cell.values[0] && cell.values[1]) continue;
      const std::size_t run = cell.values[0] ? 0 : 1;
      BOOST_TEST(std::ranges::count(ids[1 - run], ids[run].at(cell.row)) == 0);
      ++unmatched_row_count;
    }
  }
  return unmatched_row_count;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(attribution)

BOOST_AUTO_TEST_CASE(bisect_and_diff_name_only_the_planted_fault) {
  check_each_plan(false, [](const Plan& plan, std::uint32_t /*seed*/) {
    for (const std::uint32_t budget : history_budgets) {
      const SourcePtr faulty = record_driven(plan, true, budget);
      const bool must_be_proven = is_provable(plan, plan.has_parts());
      const auto replayed =
          bisect(Recording(faulty), create_catalog(plan, false), {.world = {.threads = 1}});
      check_report(plan, replayed.value(), must_be_proven);
      check_report(plan, diff_sources(faulty, record_driven(plan, false, budget)), must_be_proven);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_write_that_a_save_has_read_is_reported_as_external) {
  check_each_plan(false, [](const Plan& plan, std::uint32_t /*seed*/) {
    if (plan.fault_routine) return;
    for (const std::uint32_t budget : history_budgets) {
      const Recording recording(record_driven(plan, true, budget, true));
      const auto desync = bisect(recording, create_catalog(plan, false), {.world = {.threads = 1}});
      check_report(plan, desync.value(), true);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_ticket_names_only_the_planted_fault) {
  check_each_plan(false, [](const Plan& plan, std::uint32_t /*seed*/) {
    check_report(plan, create_ticket_report(plan), is_provable(plan, plan.has_parts()));
  });
}

BOOST_AUTO_TEST_CASE(two_workers_always_prove_the_planted_routine) {
  check_each_plan(false, [](const Plan& plan, std::uint32_t seed) {
    if (!plan.fault_routine || seed % 3 != 0) return;
    const SideComparison result = bisect_sides(record_driven(plan, false),
                                               {make_thread_launcher(create_catalog(plan, false)),
                                                make_thread_launcher(create_catalog(plan, true))},
                                               {}, {.world = {.threads = 1}});
    check_report(plan, result.desync.value(), true);
  });
}

BOOST_AUTO_TEST_CASE(two_workers_do_not_attribute_a_row_to_the_earlier_writer_of_its_column) {
  const Desync desync = bisect_level_writes({{{5, 0}, {-5, 3}}});
  BOOST_TEST(desync.columns.at(0).cells.at(0).key == "id 2");
  BOOST_TEST(desync.has_later_writers);
}

BOOST_AUTO_TEST_CASE(two_workers_prove_a_row_that_a_later_part_writes_too) {
  const Desync desync = bisect_level_writes({{{5, 0}, {1, 3}}});
  BOOST_TEST(desync.divergence_source.value().routine.value().name == "first");
  BOOST_TEST(!desync.has_later_writers);
  BOOST_TEST(desync.columns.at(0).cell_count == 1U);
  BOOST_TEST(desync.columns[0].cells.at(0).values[1].value().raw == 5U);
}

BOOST_AUTO_TEST_CASE(a_diff_of_watched_games_names_only_the_planted_fault) {
  check_each_plan(true, [](const Plan& plan, std::uint32_t seed) {
    if (seed % 3 != 0) return;
    const TemporaryDirectory directory;
    const auto record_watched = [&](bool is_faulty, std::uint32_t budget) {
      const Path path = directory.get_path(std::to_string(budget) +
                                           (is_faulty ? "-faulty.mkr" : "-reference.mkr"));
      Machine(plan, is_faulty).run_watched({.record = path, .history_budget = budget});
      return real_file_system().open(path);
    };
    for (const std::uint32_t budget : history_budgets) {
      check_report(plan, diff_sources(record_watched(false, budget), record_watched(true, budget)),
                   is_provable(plan, plan.marks_tick_start));
    }
  });
}

BOOST_AUTO_TEST_CASE(an_erased_row_is_the_only_missing_one) {
  const std::array<std::vector<std::int32_t>, 2> ids{
      {{101, 103, 104, 105}, {101, 102, 103, 104, 105}}};
  for (const std::uint32_t budget : history_budgets) {
    const Desync desync = bisect_rosters(ids, budget);
    BOOST_TEST(check_unmatched_rows(desync, ids) == 1U);
    BOOST_TEST(desync.columns.at(0).cells.at(0).key == "id 102");
  }
}

BOOST_AUTO_TEST_CASE(a_row_that_both_runs_have_is_never_missing) {
  std::mt19937 random(1);
  std::size_t unmatched_row_count = 0;
  for (std::uint32_t sample = 0; sample < seed_count; ++sample) {
    std::array<std::vector<std::int32_t>, 2> ids;
    const auto id_count = static_cast<std::int32_t>(2 + random() % 80);
    for (std::int32_t id = 1; id <= id_count; ++id) {
      for (std::vector<std::int32_t>& run : ids) {
        if (random() % 16 != 0) run.push_back(id);
      }
    }
    if (ids[0] == ids[1]) continue;
    BOOST_TEST_CONTEXT("sample " << sample) {
      unmatched_row_count += check_unmatched_rows(bisect_rosters(ids, 0), ids);
      if (sample % 8 == 0) check_unmatched_rows(bisect_rosters(ids, default_history_budget), ids);
    }
  }
  BOOST_TEST(unmatched_row_count > 0U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::planted
