#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <mka/diff/audit.hpp>
#include <mka/diff/bisect.hpp>

#include "mine_game.hpp"

namespace sides_test {

using namespace mka;
using namespace mka::test;

namespace {

SideComparison bisect_defects(Defect a, Defect b, std::uint64_t keyframe_interval = 0,
                              std::atomic<std::size_t>* sent_byte_count = nullptr) {
  return bisect_sides(
      record_game(make_mine_catalog(Defect::none), "mining", {}, 9, {}, keyframe_interval),
      {make_thread_launcher(make_mine_catalog(a)),
       make_thread_launcher(make_mine_catalog(b), sent_byte_count)},
      {}, {{.threads = 1}});
}

Desync require_divergence(Defect defect) {
  const SideComparison result = bisect_defects(Defect::none, defect);
  BOOST_REQUIRE(result.desync);
  BOOST_TEST(result.desync->step == defect_step);
  return *result.desync;
}

std::string format_source_routine(const Desync& desync) {
  return label_text(desync.divergence_source.value().routine.value());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(two_sides)

BOOST_AUTO_TEST_CASE(equal_builds_agree_even_if_both_diverge_from_the_recording) {
  const SideComparison result = bisect_defects(Defect::system, Defect::system);
  BOOST_TEST(!result.desync);
  BOOST_TEST((result.first_mismatch_steps[0] == defect_step));
  BOOST_TEST((result.first_mismatch_steps[1] == defect_step));
}

BOOST_AUTO_TEST_CASE(a_system_is_reported_with_its_values_and_random_call_counts) {
  for (const std::uint64_t keyframe_interval : {0, 2, 5, 6}) {
    const SideComparison result = bisect_defects(Defect::none, Defect::system, keyframe_interval);
    const Desync& desync = result.desync.value();
    BOOST_TEST((!result.first_mismatch_steps[0]));
    BOOST_TEST((result.first_mismatch_steps[1] == defect_step));
    BOOST_TEST(format_source_routine(desync) == "system 'dig' (stage 1)");
    BOOST_TEST((desync.divergence_source->draw_counts == std::array<std::uint64_t, 2>{0, 1}));
    BOOST_TEST(desync.divergence_source->routine->source.contains("mine_game.cpp:"));
    BOOST_REQUIRE(desync.columns.size() == 3U);
    BOOST_TEST(desync.columns[0].get_name() == "mines.ore");
    const DifferingCell& cell = desync.columns[0].cells.at(0);
    BOOST_TEST(cell.row == faulty_mine_row);
    BOOST_TEST(cell.values[0].value().raw == 6U);
    BOOST_TEST(cell.values[1].value().raw == 7U);
  }
}

BOOST_AUTO_TEST_CASE(only_the_chunk_that_differs_is_sent) {
  std::atomic<std::size_t> sent_byte_count = 0;
  bisect_defects(Defect::none, Defect::system, 0, &sent_byte_count);
  BOOST_TEST(sent_byte_count > 4 * chunk_rows);
  BOOST_TEST(sent_byte_count < 4 * chunk_rows + 8'000);
}

BOOST_AUTO_TEST_CASE(messages_are_attributed_to_their_sender) {
  const Desync desync = require_divergence(Defect::message);
  BOOST_TEST(format_source_routine(desync) == "system 'sell' (stage 3)");
  BOOST_TEST(desync.divergence_source->is_delivery);
}

BOOST_AUTO_TEST_CASE(a_command_is_reported_with_its_index_in_the_step) {
  const Desync desync = require_divergence(Defect::command);
  BOOST_TEST(format_source_routine(desync) == "command 'bribe'");
  BOOST_TEST((desync.divergence_source->command == 1U));
  BOOST_TEST((require_divergence(Defect::outcome).mismatched_command == 0U));
}

BOOST_AUTO_TEST_CASE(differing_timers_and_variables_are_reported_with_their_rows) {
  const Desync timer = require_divergence(Defect::timer);
  BOOST_TEST(format_source_routine(timer) == "system 'plan' (stage 1)");
  BOOST_TEST(timer.columns.at(0).table == "timers@dig_deeper");
  BOOST_TEST(timer.columns[0].cell_count == 2U);
  BOOST_TEST(require_divergence(Defect::variable).columns.at(0).cells.at(0).key == "owner 20123v1");
}

BOOST_AUTO_TEST_CASE(creations_and_deletions_are_attributed_to_the_requesting_routine) {
  for (const Defect defect : {Defect::creation, Defect::deletion}) {
    const Desync desync = require_divergence(defect);
    BOOST_TEST(get_phase_name(desync.divergence_source.value().phase) == "changes");
    BOOST_TEST(format_source_routine(desync) == "system 'staff' (stage 1)");
  }
}

BOOST_AUTO_TEST_CASE(a_divergent_start_routine_or_load_hook_is_reported) {
  const Desync at_start = bisect_defects(Defect::none, Defect::start).desync.value();
  BOOST_TEST(format_source_routine(at_start) == "start 'open_bank'");
  BOOST_TEST(at_start.columns.at(0).get_name() == "bank.gold");
  const Desync loaded = bisect_defects(Defect::none, Defect::load_hook).desync.value();
  BOOST_TEST(format_source_routine(loaded) == "hook 'count_gold'");
  BOOST_TEST(loaded.step == 0U);
  BOOST_TEST(get_phase_name(loaded.divergence_source->phase) == "loading");
}

BOOST_AUTO_TEST_CASE(an_undeclared_write_is_attributed_to_its_actual_writer) {
  // No fingerprint includes it until 'dig', the column's only declared writer, sets a dirty bit.
  const auto result = bisect_sides(record_game(make_mine_catalog(Defect::none), "mining", {}, 9),
                                   {make_thread_launcher(make_mine_catalog(Defect::none)),
                                    make_thread_launcher(make_mine_catalog(Defect::undeclared))});
  const Desync& desync = result.desync.value();
  BOOST_TEST((result.first_mismatch_steps[1] == defect_step + 1));
  BOOST_TEST(desync.step == defect_step);
  BOOST_TEST(format_source_routine(desync) == "system 'smelt' (stage 2)");
}

BOOST_AUTO_TEST_CASE(a_system_order_dependency_is_reported_with_its_cell_and_writer) {
  const Catalog catalog = make_mine_catalog(Defect::order);
  const SourcePtr recording = record_game(catalog, "mining", {}, 12);
  const Finding finding =
      audit(recording, make_thread_launcher(catalog), catalog, {.only = Trial::schedule})
          .finding.value();
  BOOST_TEST((finding.trial == Trial::schedule));
  const Desync& desync = finding.desync.value();
  BOOST_TEST(format_source_routine(desync) == "system 'dig' (stage 1)");
  BOOST_TEST(desync.columns.at(0).get_name() == "mines.ore");
  BOOST_TEST(desync.columns[0].cells.at(0).row == faulty_mine_row);

  const Desync replayed =
      bisect(Recording(recording), catalog, {{.threads = 1, .schedule = 1}}).value();
  BOOST_TEST(replayed.step == finding.step);
  BOOST_TEST(replayed.columns.at(0).get_name() == "mines.ore");
  BOOST_TEST(format_source_routine(replayed) == "system 'dig' (stage 1)");
}

BOOST_AUTO_TEST_CASE(a_failure_names_its_side_and_step) {
  BOOST_CHECK_EXCEPTION(
      bisect_defects(Defect::none, Defect::exception), Error, [](const Error& error) {
        return error.kind() == ErrorKind::game &&
               error.cause() == "side 'b': system 'smelt' failed in step 6: the furnace burst";
      });
}

BOOST_AUTO_TEST_CASE(a_worker_error_preserves_its_kind_and_advice) {
  BOOST_CHECK_EXCEPTION(
      bisect_defects(Defect::none, Defect::definition_error), Error, [](const Error& error) {
        return error.kind() == ErrorKind::incompatible && error.advice() == Advice::migrate;
      });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace sides_test
