#include <boost/test/unit_test.hpp>
#include <mka/internal/state/change_log.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/snapshot.hpp>
#include <numeric>

#include "churn.hpp"

namespace mka::test {
namespace {

/// Applies `log` to `state`, and checks each old value.
void apply_change_log(const ChangeLog& log, Snapshot& state) {
  for (const ChangeLog::Capture& capture : log.captures) {
    for (const ChangeLog::Splice& splice : capture.splices) {
      const std::size_t empty_row = state.rows(splice.table);
      state.resize(splice.table, empty_row + 1);
      std::vector<std::size_t> sources(splice.row_count, empty_row);
      for (const RowRun& run : splice.runs)
        std::iota(&sources[run.row], &sources[run.row] + run.count, run.source_row);
      state.select_rows(splice.table, sources);
    }
    for (const ChangeLog::Batch& batch : capture.batches) {
      BOOST_REQUIRE(std::ranges::adjacent_find(batch.cells, std::greater_equal(),
                                               &CellChange::row) == batch.cells.end());
      for (const CellChange& change : batch.cells) {
        BOOST_REQUIRE_EQUAL(state.get(batch.column, change.row), change.before);
        BOOST_REQUIRE_NE(change.after, change.before);
        state.set(batch.column, change.row, change.after);
      }
    }
  }
}

/// Returns the fingerprint that a first capture of the structs of `game` gives.
std::uint64_t compute_fresh_fingerprint(const Simulation& game) {
  return AttachedSimulation::create_watched(game.definition(), get_attached_game(game),
                                            game.clock().seed, game.clock().step)
      ->fingerprint();
}

struct Particle {
  std::uint32_t id = 0;
  std::int32_t x = 0;
  std::int32_t undescribed = 0;
  std::int64_t y = 0;
};
struct Particles {
  std::vector<Particle> particles;
};

std::unique_ptr<Simulation> create_particles(std::uint32_t count) {
  auto game = define_attached_game<Particles>([](Attach<Particles>& builder) {
                builder.state()
                    .table("particles", &Particles::particles, key("id", &Particle::id))
                    .field("x", &Particle::x)
                    .field("y", &Particle::y);
              })->create(1, {.threads = 1});
  for (std::uint32_t id = 0; id < count; ++id)
    state_of<Particles>(*game).particles.push_back({id, static_cast<std::int32_t>(id), 0, 5});
  return game;
}

BOOST_AUTO_TEST_SUITE(change_log)

BOOST_AUTO_TEST_CASE(applying_each_log_gives_the_state_of_a_fresh_capture) {
  int load_count = 0;
  const auto definition = churn::define_game(load_count);
  for (const std::uint64_t seed : {1U, 2U}) {
    const auto game = definition->create(seed, {.threads = 1});
    const auto log = game->create_change_log();
    Snapshot state(*game);
    for (std::uint64_t step = 1; step <= 60; ++step) {
      BOOST_REQUIRE_EQUAL(log->initial_fingerprint, game->fingerprint());
      game->step();
      apply_change_log(*log, state);
      game->clear_change_log(*log);
      state.set({state.schema().table_named(clock_table), 0}, 0, step);
      BOOST_REQUIRE_EQUAL(compute_digest(state, game->workers()).fingerprint, game->fingerprint());
      BOOST_REQUIRE_EQUAL(compute_fresh_fingerprint(*game), game->fingerprint());
    }
  }
}

BOOST_AUTO_TEST_CASE(a_removal_or_a_swap_among_thousands_of_rows_logs_no_cell) {
  const auto game = create_particles(3'000);
  const auto log = game->create_change_log();
  auto& particles = state_of<Particles>(*game).particles;
  particles.erase(particles.begin() + 1'500, particles.begin() + 1'520);
  std::swap(particles[2'000], particles.back());
  particles[7].x = -1;
  particles[2'500].undescribed = 1;
  game->synchronize();

  BOOST_REQUIRE_EQUAL(log->captures.size(), 1U);
  const ChangeLog::Capture& capture = log->captures[0];
  BOOST_TEST(capture.position == 0U);
  BOOST_REQUIRE_EQUAL(capture.splices.size(), 1U);
  BOOST_TEST(capture.splices[0].runs.size() == 5U);
  BOOST_REQUIRE_EQUAL(capture.batches.size(), 1U);
  BOOST_TEST((capture.batches[0].cells == std::vector<CellChange>{{7, 0xFFFF'FFFF, 7}}));
  BOOST_TEST(game->fingerprint() == compute_fresh_fingerprint(*game));
}

BOOST_AUTO_TEST_CASE(a_changed_id_in_a_late_block_is_a_new_row) {
  const auto game = create_particles(1'100);
  const auto log = game->create_change_log();
  Snapshot state(*game);
  auto& particles = state_of<Particles>(*game).particles;
  particles[3].x = 9;
  particles[900].id = 5'000;
  particles[1'050].x = 9;
  game->synchronize();
  apply_change_log(*log, state);
  BOOST_TEST(log->captures.at(0).splices.at(0).runs.size() == 2U);
  BOOST_TEST(compute_digest(state, game->workers()).fingerprint ==
             compute_fresh_fingerprint(*game));
}

BOOST_AUTO_TEST_CASE(each_log_has_its_own_limits) {
  const auto game = create_particles(10);
  const auto limited = game->create_change_log();
  const auto complete = game->create_change_log();
  const ColumnRef x = game->schema().column_named("particles", "x");
  limited->cell_limits[x.table][x.column] = 9;
  for (Particle& particle : state_of<Particles>(*game).particles) particle.y = ++particle.x + 10;
  game->step();
  BOOST_TEST((limited->overflowed_columns == std::vector{x}));
  BOOST_TEST(limited->captures.at(0).batches.size() == 1U);
  BOOST_TEST(complete->overflowed_columns.empty());
  BOOST_TEST(complete->captures.at(0).batches.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_checkpoint_does_not_see_later_writes_to_the_leaves_that_it_shares) {
  const auto game = create_particles(2'000);
  const auto checkpoint = game->keep();
  state_of<Particles>(*game).particles[1'500].x = -1;
  game->step();
  BOOST_TEST(compute_digest(*checkpoint, game->workers()).fingerprint == checkpoint->fingerprint());
  BOOST_TEST(read_cell(*checkpoint, game->schema().column_named("particles", "x"), 1'500) ==
             1'500U);
}

BOOST_AUTO_TEST_CASE(a_checkpoint_of_one_changed_string_copies_no_other_string) {
  struct Names {
    std::vector<std::string> names;
  };
  const auto measure_step_bytes = [](std::size_t count) {
    const auto game = define_attached_game<Names>([](Attach<Names>& builder) {
                        builder.state().field("names", &Names::names);
                      })->create(1, {.threads = 1});
    auto& names = state_of<Names>(*game).names;
    for (std::size_t index = 0; index < count; ++index) names.push_back(std::to_string(index));
    const auto before = game->keep();
    names[0] = "changed";
    const auto after = game->keep();
    BOOST_TEST(!find_validation_error(*before));
    BOOST_TEST(!find_validation_error(*after));
    return after->estimate_memory_bytes(before.get());
  };
  BOOST_TEST(measure_step_bytes(11'000) == measure_step_bytes(1'100));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test
