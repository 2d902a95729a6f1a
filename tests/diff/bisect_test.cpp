#include <boost/test/unit_test.hpp>
#include <games.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/diff/report.hpp>
#include <mka/state/rows.hpp>
#include <random>
#include <set>

#include "mine_game.hpp"

namespace bisect_test {

using namespace mka;
using namespace mka::test;

namespace {

const Catalog corpus_games{corpus::list_games()};
const Settings small_scale{{"pops", "40000"}};
const Settings small_realm{{"size", "4"}, {"step", "month"}};

Desync require_desync(const SourcePtr& recording, const Catalog& catalog,
                      std::uint64_t propagation_steps = 0) {
  const auto desync = bisect(Recording(recording), catalog, {{.threads = 1}, propagation_steps});
  BOOST_REQUIRE(desync);
  return *desync;
}

Desync bisect_defect(Defect recorded, Defect replayed = Defect::none) {
  Desync desync = require_desync(record_game(make_mine_catalog(recorded), "mining", {}, 9),
                                 make_mine_catalog(replayed));
  BOOST_TEST(desync.step == defect_step);
  return desync;
}

std::string get_writer_name(const Desync& desync) {
  return desync.divergence_source.value().routine.value().name;
}

/// Pokes every value column that has rows, in the last step, and returns the kinds of table met.
std::set<TableKind> poke_every_column(const std::string& game, const Settings& settings,
                                      std::uint64_t steps) {
  struct Poke {
    std::size_t row;
    std::uint64_t before;
    std::uint64_t after;
    std::optional<std::uint64_t> entity;
  };
  std::mt19937_64 random(steps);
  std::map<ColumnRef, Poke> pokes;
  std::set<TableKind> kinds;
  const auto poke_all = [&](World& world) {
    for (std::size_t table = 0; table < world.schema().tables.size() && world.clock().step == steps;
         ++table) {
      const TableInfo& info = world.schema().tables[table];
      const std::size_t keyed_row = random();
      for (std::size_t column = 0; column < info.columns.size(); ++column) {
        if (!info.is_value_column(column) || info.columns[column].local || world.rows(table) == 0)
          continue;
        const std::size_t row = (info.is_keyed() ? keyed_row : random()) % world.rows(table);
        const std::uint64_t before = read_cell(world, {table, column}, row);
        probe_of(world).poke({table, column}, row, static_cast<std::int64_t>(random() | 1));
        pokes[{table, column}] = {row, before, read_cell(world, {table, column}, row),
                                  entity_at(world, table, row)};
        kinds.insert(info.kind);
      }
    }
  };
  const Desync desync =
      require_desync(record_game(corpus_games, game, settings, steps, poke_all), corpus_games);
  BOOST_TEST(desync.step == steps);
  BOOST_TEST(desync.columns.size() == pokes.size());
  for (const DifferingColumn& column : desync.columns) {
    BOOST_TEST_CONTEXT(column.get_name()) {
      const Poke& poke = pokes.at(column.column_ref);
      BOOST_REQUIRE(column.cells.size() == 1U);
      const DifferingCell& cell = column.cells[0];
      BOOST_TEST(cell.row == poke.row);
      BOOST_TEST((cell.entity == poke.entity));
      BOOST_TEST(cell.values[0].value().raw == poke.after);
      BOOST_TEST(cell.values[1].value().raw == poke.before);
      BOOST_REQUIRE(column.chunks.size() == 1U);
      BOOST_TEST(column.chunks[0].rows.first <= poke.row);
      BOOST_TEST(poke.row < column.chunks[0].rows.end);
    }
  }
  return kinds;
}

ColumnRef get_ore_column(const World& world) { return world.schema().column_named("mines", "ore"); }

RecordingDiff diff_all_sources(const std::vector<SourcePtr>& sources) {
  return diff_recordings(std::vector<Recording>(sources.begin(), sources.end()));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(one_file)

BOOST_AUTO_TEST_CASE(an_unmodified_recording_has_no_desync) {
  BOOST_TEST(!bisect(Recording(record_game(corpus_games, "realm", small_realm, 30)), corpus_games));
}

BOOST_AUTO_TEST_CASE(a_poke_in_any_value_column_is_reported_with_its_row_and_values) {
  for (const std::uint64_t steps : {1, 2, 7}) poke_every_column("scale", small_scale, steps);
  std::set<TableKind> kinds;
  for (const std::uint64_t steps : {1, 50, 150})
    kinds.merge(poke_every_column("realm", small_realm, steps));
  for (const TableKind kind : {TableKind::fixed, TableKind::dynamic, TableKind::archive,
                               TableKind::relation, TableKind::variable}) {
    BOOST_TEST(kinds.contains(kind), "no table of kind " << static_cast<int>(kind) << " was poked");
  }
}

BOOST_AUTO_TEST_CASE(multiple_pokes_never_yield_a_wrong_row_or_chunk) {
  std::mt19937_64 random(7);
  for (int round = 0; round < 24; ++round) {
    // Equal deltas cancel in the XOR, so that three cells look like one.
    std::set<std::size_t> rows;
    const std::size_t range = round % 2 == 0 ? leaf_rows : mine_count;
    while (rows.size() < 2U + round % 3) rows.insert(random() % range);
    std::map<std::size_t, std::uint64_t> poked;
    const auto poke = [&](World& world) {
      for (const std::size_t row : rows) {
        probe_of(world).poke(get_ore_column(world), row, round < 12 ? 1 : 1 + random() % 999);
        poked[row] = read_cell(world, get_ore_column(world), row);
      }
    };
    const Desync desync =
        require_desync(record_game(make_mine_catalog(Defect::none), "mining", {}, 1, poke),
                       make_mine_catalog(Defect::none));
    std::set<std::size_t> expected_chunks;
    std::set<std::size_t> reported_chunks;
    for (const std::size_t row : rows) expected_chunks.insert(row / chunk_rows);
    for (const DifferingChunk& chunk : desync.columns.at(0).chunks)
      reported_chunks.insert(chunk.chunk);
    BOOST_TEST(reported_chunks == expected_chunks);
    for (const DifferingCell& cell : desync.columns[0].cells) {
      BOOST_TEST(cell.values[0].value().raw == poked.at(cell.row));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_chunk_with_a_tag_collision_is_reported_only_if_its_cell_is_recovered) {
  const auto inject_tag_collision = [](World& world) {
    const std::uint16_t tag =
        get_chunk_tag(world.digest()[get_ore_column(world)].get_chunk_hash(2));
    do {
      probe_of(world).poke(get_ore_column(world), mine_count - 1, 1);
    } while (get_chunk_tag(world.digest()[get_ore_column(world)].get_chunk_hash(2)) != tag);
  };
  const Catalog catalog = make_mine_catalog(Defect::none);
  const DifferingColumn single =
      require_desync(record_game(catalog, "mining", {}, 1, inject_tag_collision), catalog)
          .columns.at(0);
  BOOST_TEST(single.cells.at(0).row == mine_count - 1);
  BOOST_TEST(single.chunks.at(0).chunk == 2U);

  const auto inject_collision_and_poke = [&](World& world) {
    inject_tag_collision(world);
    probe_of(world).poke(get_ore_column(world), 3, 1);
  };
  const DifferingColumn two =
      require_desync(record_game(catalog, "mining", {}, 1, inject_collision_and_poke), catalog)
          .columns.at(0);
  BOOST_TEST(two.cell_count == 0U);
  BOOST_TEST(two.chunks.size() == 1U);
  BOOST_TEST(two.chunks.at(0).chunk == 0U);
}

BOOST_AUTO_TEST_CASE(the_stage_plan_distinguishes_the_origin_from_downstream_columns) {
  const Desync desync = bisect_defect(Defect::system);
  BOOST_REQUIRE(desync.columns.size() == 3U);
  BOOST_TEST(desync.columns[0].get_name() == "mines.ore");
  BOOST_TEST(desync.columns[0].upstream_columns.empty());
  BOOST_TEST(desync.columns[0].cells.at(0).row == faulty_mine_row);
  BOOST_TEST(desync.columns[1].upstream_columns.at(0) == "mines.ore");
  BOOST_TEST(desync.columns[2].upstream_columns.at(0) == "mines.metal");
  BOOST_TEST(get_writer_name(desync) == "dig");
}

BOOST_AUTO_TEST_CASE(a_variable_that_one_run_lacks_is_recovered) {
  for (const std::size_t run : {0U, 1U}) {
    const Desync desync =
        run == 0 ? bisect_defect(Defect::variable) : bisect_defect(Defect::none, Defect::variable);
    const DifferingCell& cell = desync.columns.at(0).cells.at(0);
    BOOST_TEST(cell.key == "owner 20123v1, value 42");
    BOOST_TEST(cell.values[run].has_value());
    BOOST_TEST(!cell.values[1 - run].has_value());
    BOOST_TEST(desync.row_counts.at(0).counts[run] == desync.row_counts[0].counts[1 - run] + 1);
  }
}

BOOST_AUTO_TEST_CASE(a_timer_set_for_another_day_is_recovered) {
  const DifferingColumn origin = bisect_defect(Defect::timer).columns.at(0);
  BOOST_TEST(origin.get_name() == "timers@dig_deeper.due");
  BOOST_TEST(origin.cells.at(0).values[0].value().raw ==
             origin.cells[0].values[1].value().raw + 10);
}

BOOST_AUTO_TEST_CASE(differing_creations_and_deletions_are_reported_in_the_id_column) {
  for (const Defect defect : {Defect::creation, Defect::deletion}) {
    const Desync desync = bisect_defect(defect);
    BOOST_TEST(desync.columns.at(0).get_name() == "miners.id");
    BOOST_TEST(get_writer_name(desync) == "staff");
    BOOST_TEST(desync.row_counts.empty() == (defect == Defect::deletion));
  }
}

BOOST_AUTO_TEST_CASE(a_differing_outcome_is_reported_without_columns) {
  const Desync desync = bisect_defect(Defect::outcome);
  BOOST_TEST(desync.columns.empty());
  BOOST_TEST((desync.mismatched_command == 0U));
}

BOOST_AUTO_TEST_CASE(propagation_is_tracked_to_the_end_of_the_recording) {
  const auto poke = [](World& world) {
    if (world.clock().step == 2) probe_of(world).poke(get_ore_column(world), faulty_mine_row, 1);
  };
  const Desync desync =
      require_desync(record_game(make_mine_catalog(Defect::none), "mining", {}, 4, poke),
                     make_mine_catalog(Defect::none), 30);
  BOOST_REQUIRE(desync.propagation.size() == 3U);
  BOOST_TEST(desync.propagation[0].columns.size() == 1U);
  BOOST_TEST(desync.propagation[2].columns.size() == 3U);
}

BOOST_AUTO_TEST_CASE(ulp_distance_is_counted_across_zero) {
  const auto count_ulps = [](std::uint64_t a, std::uint64_t b) {
    return compute_ulp_distance(Type::f32, {.values = {CellValue{a, ""}, CellValue{b, ""}}});
  };
  BOOST_TEST((count_ulps(0x3f800000, 0x3f800003) == 3U));
  BOOST_TEST((count_ulps(0x00000001, 0x80000001) == 3U));
  BOOST_TEST(!count_ulps(0x7fc00000, 0));
}

BOOST_AUTO_TEST_CASE(html_report_escapes_markup) {
  const SourcePtr source = record_game(make_mine_catalog(Defect::system), "mining", {}, 9);
  Desync desync = require_desync(source, make_mine_catalog(Defect::none), 3);
  const std::string markup = "'><script>{}</script>";
  desync.columns[0].cells[0].values[0]->text = desync.columns[1].column = desync.systems[0].name =
      markup;
  desync.runs[0] = markup;
  desync.notes.push_back({NoteKind::stored_text, {markup}});
  const std::string page =
      format_html_report(Recording(source), {markup, false, {{markup, markup}}, &desync});
  BOOST_TEST(!page.contains("<script"));
  BOOST_TEST(page.contains("&#39;&#62;&#60;script&#62;{}"));
}

BOOST_AUTO_TEST_CASE(html_report_omits_the_directories_of_a_suggested_command) {
  const Recording recording(record_game(make_mine_catalog(Defect::none), "mining", {}, 2));
  const ReportField field{"Next",
                          "run: ",
                          {{"/private/bin/mka", true},
                           {"audit"},
                           {"/private/-a.mkr", true},
                           {"--mods"},
                           {"/private/mods/", true}}};
  const std::string page = format_html_report(recording, {"Verdict", true, {field}});
  BOOST_TEST(page.contains("run: mka audit ./-a.mkr --mods mods\n"));
  BOOST_TEST(!page.contains("private"));
}

BOOST_AUTO_TEST_CASE(stored_phase_and_role_names_are_parsed) {
  for (const char* name : {"commands", "timers", "systems", "changes", "regrouping", "fingerprint",
                           "start", "loading", "queries"})
    BOOST_TEST(get_phase_name(parse_phase(name)) == name);
  BOOST_TEST(get_phase_name(parse_phase("lunch")).empty());
  for (const char* name : {"start", "command", "timer", "system", "message", "event", "hook", "bot",
                           "query", "invariant", "part"})
    BOOST_TEST(get_role_name(parse_role(name).value()) == name);
  BOOST_TEST(!parse_role("lunch").has_value());
}

BOOST_AUTO_TEST_CASE(note_converts_to_a_sentence_with_its_arguments) {
  const DivergenceSource delivery{Phase::systems, RoutineLabel{Role::system, "tax", 3}, true};
  const std::string text = DesyncNote{NoteKind::other_actions,
                                      {std::string("a"), std::optional(delivery), std::string("b"),
                                       std::optional<DivergenceSource>()}};
  BOOST_TEST(text ==
             "Within the step, a went on to the messages of system 'tax' (stage 3) and b to the "
             "end of the step.");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(several_recordings)

BOOST_AUTO_TEST_CASE(the_outlier_is_reported_with_its_columns) {
  const SourcePtr reference = record_game(make_mine_catalog(Defect::none), "mining", {}, 9);
  const SourcePtr divergent = record_game(make_mine_catalog(Defect::message), "mining", {}, 8);
  const RecordingDiff diff = diff_all_sources({divergent, reference, reference});
  BOOST_TEST((diff.kind == DifferenceKind::results));
  BOOST_TEST(diff.step == defect_step);
  BOOST_TEST(diff.outliers == std::vector<std::size_t>{0});
  BOOST_TEST(diff.desync.value().columns.at(0).get_name() == "bank.gold");
  BOOST_TEST(diff_all_sources({divergent, reference}).outliers.empty());
}

BOOST_AUTO_TEST_CASE(differing_outcomes_are_a_difference_in_results) {
  const RecordingDiff diff =
      diff_all_sources({record_game(make_mine_catalog(Defect::none), "mining", {}, 9),
                        record_game(make_mine_catalog(Defect::outcome), "mining", {}, 9)});
  BOOST_TEST((diff.kind == DifferenceKind::results));
  BOOST_TEST((diff.desync.value().mismatched_command == 0U));
}

BOOST_AUTO_TEST_CASE(a_shorter_recording_is_a_difference_in_length) {
  const SourcePtr complete = record_game(make_mine_catalog(Defect::none), "mining", {}, 9);
  BOOST_TEST((diff_all_sources(
                  {complete, record_game(make_mine_catalog(Defect::none), "mining", {}, 9, {}, 2)})
                  .kind == DifferenceKind::none));
  BOOST_TEST(
      (diff_all_sources({complete, record_game(make_mine_catalog(Defect::none), "mining", {}, 5)})
           .kind == DifferenceKind::length));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace bisect_test
