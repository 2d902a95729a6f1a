// Checkpoints, in-place restores, and frames for another thread.

#include <algorithm>
#include <map>
#include <mka/frames.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/state/snapshot.hpp>
#include <random>
#include <thread>

#include "games.hpp"
#include "realm/state.hpp"
#include "replay/recorded.hpp"

namespace mka::test::rewind_test {
namespace {

constexpr WorldOptions single_threaded = {.threads = 1};

std::shared_ptr<const Rules> create_realm_rules() {
  return Catalog{corpus::list_games()}.create("realm", {{"size", "6"}, {"step", "month"}});
}

std::uint64_t recompute_fingerprint(const StateView& state) {
  Workers workers(1);
  return compute_digest(state, workers).fingerprint;
}

void expect_consistent_world(World& world) {
  BOOST_TEST_REQUIRE(is_digest_consistent(world));
  BOOST_TEST_REQUIRE(probe_of(world).rebuild_indices().value_or("") == "");
}

struct Ant : Table<"ants", dynamic> {
  using Queen = Column<Ant, "queen", Id<Ant>, OnDelete::clear>;
  using Name = Column<Ant, "name", Text>;
  using Marked = Column<Ant, "marked", std::uint32_t, local>;
};
using Load = NumberVar<Ant, "load", std::int64_t>;

struct Swarm {
  std::uint32_t born;
  std::uint32_t killed;
  std::uint32_t salt;

  static constexpr auto record = describe("swarm", "born", "killed", "salt");
};

/// Returns a game whose tables span several leaves and pages, and exceed their initial capacity.
std::shared_ptr<const Rules> create_ant_rules(int* load_count = nullptr) {
  return build_rules([load_count](Game& game) {
    game.table<Ant::Queen, Ant::Name, Ant::Marked>({.rows = 4, .archive = true});
    game.variables<Load>();
    game.command([](Swarm order, Entities<Ant> ants, Create<Ant::Queen, Ant::Name> create,
                    Destroy<Ant> destroy, WriteVar<Load> load, WriteText text) {
      std::minstd_rand random(order.salt + 1);
      const auto pick_ant = [&] {
        return ants.size() == 0 ? Id<Ant>() : ants[random() % ants.size()].id();
      };
      for (std::uint32_t count = 0; count < order.born; ++count) {
        const Id<Ant> queen = pick_ant();
        load.set(create(queen, text.add(std::to_string(random() % 5'000))), order.salt);
      }
      for (std::uint32_t count = 0; count < order.killed; ++count) {
        destroy(pick_ant());
        load.add(pick_ant(), 1);
      }
      return true;
    });
    game.hook("count", Point::load, [load_count](Now /*now*/) {
      if (load_count != nullptr) ++*load_count;
    });
  });
}

std::vector<Command> make_swarm_commands(std::uint64_t born, std::uint64_t killed,
                                         std::uint64_t salt) {
  return {{.fields = {born, killed, salt}}};
}

/// Runs random steps and rewinds, and expects `world` to equal a reference world that is reloaded
/// at each rewind. Returns, for each table, whether a rewind changed it.
template <class Commands>
std::vector<bool> run_with_random_rewinds(World& world, std::uint32_t seed, int operation_count,
                                          const Commands& make_commands) {
  std::mt19937 random(seed);
  std::vector<bool> changed(world.schema().tables.size());
  Rewinder rewinder(world, {.steps = 24});
  Frames frames(world);
  std::map<std::uint64_t, Snapshot> copies{{world.clock().step, Snapshot(world)}};
  World reference(world.rules(), world, single_threaded);
  for (int iteration = 0; iteration < operation_count; ++iteration) {
    if (random() % 8 == 0) {
      const std::uint64_t span = rewinder.last_step() - rewinder.first_step();
      const std::uint64_t step = rewinder.last_step() - random() % (span / (1 + random() % 4) + 1);
      const Digest before = world.digest();
      random() % 4 == 0 ? world.restore(copies.at(step)) : rewinder.rewind_to(step);
      reference = World(world.rules(), copies.at(step), single_threaded);
      for (std::size_t table = 0; table < changed.size(); ++table)
        changed[table] =
            changed[table] || before.tables[table].hash != reference.digest().tables[table].hash;
      expect_consistent_world(world);
    } else {
      const std::vector<Command> commands = make_commands(random);
      world.step(commands);
      reference.step(commands);
      BOOST_TEST_REQUIRE(recompute_fingerprint(*rewinder.keep()) == world.fingerprint());
      copies[world.clock().step] = Snapshot(world);
    }
    BOOST_TEST_REQUIRE(world.fingerprint() == reference.fingerprint(),
                       "seed " << seed << ", turn " << iteration);
    if (random() % 4 != 0) continue;
    frames.publish();
    BOOST_TEST_REQUIRE(recompute_fingerprint(frames.latest()) == world.fingerprint());
    BOOST_REQUIRE(frames.latest().identity().lineage == world.identity().lineage);
  }
  return changed;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rewinding)

BOOST_AUTO_TEST_CASE(after_any_rewind_of_realm_the_same_commands_give_the_same_fingerprints) {
  World world(create_realm_rules(), 1, single_threaded);
  const std::shared_ptr<const KeptState> start = world.keep();
  const auto sample_bot_commands = [&](std::mt19937& random) {
    const auto all = world.ask_bots();
    std::vector<Command> commands(all.begin(), all.end());
    std::erase_if(commands, [&](const Command& /*command*/) { return random() % 4 == 0; });
    return commands;
  };
  std::vector<bool> changed(world.schema().tables.size());
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    for (int step = 0; step < 150; ++step) world.step(world.ask_bots());
    const std::vector<bool> now = run_with_random_rewinds(world, seed, 150, sample_bot_commands);
    for (std::size_t table = 0; table < now.size(); ++table)
      changed[table] = changed[table] || now[table];
  }
  for (const char* table : {"pops", "characters", "characters@archive", "characters@free", "armies",
                            "truces", "countries@prestige", "countries@grudges"}) {
    BOOST_TEST(changed[world.schema().table_named(table)], table << " was never rewound");
  }
  const auto& tables = world.schema().tables;
  BOOST_TEST(
      changed[std::ranges::find(tables, TableKind::timer, &TableInfo::kind) - tables.begin()]);

  // Another seed has different frozen relations, and `start` is older than any checkpoint.
  for (const auto& state : {World(world.rules(), 2, single_threaded).keep(), start}) {
    world.restore(*state);
    expect_consistent_world(world);
    World fresh(world.rules(), state->clock().seed, single_threaded);
    for (int step = 0; step < 20; ++step) {
      world.step(world.ask_bots());
      fresh.step(fresh.ask_bots());
    }
    BOOST_TEST(world.fingerprint() == fresh.fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(rewinds_are_exact_with_new_text_and_multi_page_tables) {
  for (std::uint32_t seed = 1; seed <= 2; ++seed) {
    World world(create_ant_rules(), seed, {.threads = seed});
    world.step(make_swarm_commands(900, 0, 0));
    const auto changed = run_with_random_rewinds(world, seed, 70, [](std::mt19937& random) {
      const std::uint64_t max_count = random() % 5 == 0 ? 400 : 4;
      const std::uint64_t born = random() % max_count;
      const std::uint64_t killed = random() % max_count;
      return make_swarm_commands(born, killed, random() % 1'000);
    });
    BOOST_TEST(std::ranges::count(changed, false) == 0);
  }
}

BOOST_AUTO_TEST_CASE(rewinds_are_exact_with_arrays_and_lists_consumed_from_the_front) {
  World world(Catalog{corpus::list_games()}.create("trade"), 1, single_threaded);
  const auto changed = run_with_random_rewinds(world, 1, 200, [&](std::mt19937& /*random*/) {
    const auto all = world.ask_bots();
    return std::vector<Command>(all.begin(), all.end());
  });
  BOOST_TEST(changed[world.schema().table_named("caravans@route")]);
}

BOOST_AUTO_TEST_CASE(a_load_hook_that_writes_is_an_error) {
  World world(build_rules([](Game& game) {
                game.table<Ant::Queen>();
                game.hook("hatch", Point::load, [](Create<Ant::Queen> create) { create({}); });
              }),
              1);
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { world.restore(*world.keep()); }),
                      "load hooks"));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_stores_only_changes_and_outlives_its_world) {
  std::shared_ptr<const KeptState> first;
  std::shared_ptr<const KeptState> second;
  {
    World world(create_ant_rules(), 1, single_threaded);
    world.step(make_swarm_commands(12'000, 0, 0));
    first = world.keep();
    world.step(make_swarm_commands(1, 0, 1));
    second = world.keep();
  }
  BOOST_TEST(first->estimate_memory_bytes() >= state_bytes(*first));
  BOOST_TEST(second->estimate_memory_bytes(first.get()) < first->estimate_memory_bytes() / 10);
  BOOST_TEST(recompute_fingerprint(*first) == first->fingerprint());
  BOOST_TEST(recompute_fingerprint(*second) == second->fingerprint());
}

BOOST_AUTO_TEST_CASE(the_oldest_checkpoints_are_evicted_by_count_or_budget) {
  World world(Ledger().create_rules(), 1);
  Rewinder counted(world, {.steps = 5});
  Rewinder zero_budget(world, {.budget_bytes = 1});
  Rewinder budgeted(world, {.budget_bytes = 3 * counted.bytes()});
  while (world.clock().step < 20) {
    world.step();
    for (Rewinder* rewinder : {&counted, &zero_budget, &budgeted}) rewinder->keep();
  }
  BOOST_TEST(counted.first_step() == 15U);
  BOOST_TEST(zero_budget.first_step() == 20U);
  BOOST_TEST(budgeted.first_step() > 10U);
  BOOST_TEST(budgeted.first_step() < 20U);
  BOOST_TEST(budgeted.bytes() <= 3 * zero_budget.bytes());
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { counted.rewind_to(14); }),
                      "first is step 15"));

  const std::uint64_t last = world.fingerprint();
  counted.rewind_to(15);
  counted.rewind_to(20);
  BOOST_TEST(world.fingerprint() == last);
  counted.rewind_to(17);
  world.step(std::array{make_deposit(0, 5)});
  counted.keep();
  BOOST_TEST(counted.last_step() == 18U);
  counted.evict_before(99);
  BOOST_TEST(counted.bytes() == counted.at(18)->estimate_memory_bytes());
}

BOOST_AUTO_TEST_CASE(a_rejected_restore_leaves_the_world_unchanged) {
  World world(create_realm_rules(), 1, single_threaded);
  Snapshot invalid(world);
  invalid.set(invalid.schema().column_named("pops", "province"), 3, 1'000'000);
  world.step();
  const std::uint64_t before = world.fingerprint();
  BOOST_TEST(contains(catch_error_message(ErrorKind::damaged, [&] { world.restore(invalid); }),
                      "pops.province"));
  World other(Ledger().create_rules(), 1);
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::incompatible, [&] { world.restore(*other.keep()); }),
               "schema mismatch: table '"));
  BOOST_TEST(recompute_fingerprint(world) == before);
  BOOST_TEST(world.get_restore_count() == 0U);
  world.step();

  const auto checkpoint = other.keep();
  BOOST_CHECK_THROW(other.step(std::array{make_deposit(0, throwing_amount)}), Error);
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { other.restore(*checkpoint); }),
                      "as a new game"));
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage, [&] { other.keep(); }), "between steps"));
  BOOST_TEST(World(other.rules(), *checkpoint).fingerprint() == checkpoint->fingerprint());
}

BOOST_AUTO_TEST_CASE(restoring_a_snapshot_reverts_an_untracked_write) {
  World world(Ledger().create_rules(), 1);
  const Snapshot valid(world);
  const ColumnRef balance = world.schema().column_named("accounts", "balance");
  *const_cast<std::byte*>(world.read(balance, {2, 3}, nullptr)) = std::byte{9};
  world.restore(valid);
  BOOST_TEST(read_cell(world, balance, 2) == 0U);
}

BOOST_AUTO_TEST_CASE(a_restore_preserves_local_cells_by_entity_and_runs_load_hooks) {
  int load_count = 0;
  World world(create_ant_rules(&load_count), 1, single_threaded);
  world.step(make_swarm_commands(50, 0, 0));
  std::ranges::fill(world.local<Ant::Marked>(), 1);
  const auto checkpoint = world.keep();
  Frames frames(world);
  frames.latest();
  world.step(make_swarm_commands(5, 20, 1));
  const std::vector<std::uint64_t> survivors = read_column_cells(world, "ants", "id");
  for (std::size_t row = 0; row < survivors.size(); ++row)
    world.local<Ant::Marked>()[row] = 100 + get_id_slot(survivors[row]);
  frames.publish();
  BOOST_TEST(read_column_cells(frames.latest(), "ants", "marked") ==
             read_column_cells(world, "ants", "marked"));
  BOOST_TEST(load_count == 0);

  world.restore(*checkpoint);
  BOOST_TEST(load_count == 1);
  const std::vector<std::uint64_t> ids = read_column_cells(world, "ants", "id");
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const bool has_survived = std::ranges::contains(survivors, ids[row]);
    BOOST_TEST(world.local<Ant::Marked>()[row] == (has_survived ? 100 + get_id_slot(ids[row]) : 1));
  }
}

BOOST_AUTO_TEST_CASE(another_thread_reads_consistent_frames_while_the_world_steps) {
  const auto compute_summary = [](const World& world) {
    std::uint64_t sum = world.fingerprint();
    const auto name = world.get<Read<realm::Character::Name>>();
    const auto text = world.get<ReadText>();
    for (auto character : world.get<Entities<realm::Character>>())
      sum += text[name[character]].size();
    const auto court = world.get<Index<realm::Character::Court>>();
    for (auto country : world.get<Entities<realm::Country>>())
      sum = sum * 31 + static_cast<std::uint64_t>(std::ranges::distance(court[country]));
    return sum;
  };
  constexpr std::uint64_t steps = 80;
  World world(create_realm_rules(), 3, single_threaded);
  Frames frames(world);
  std::map<std::uint64_t, std::uint64_t> seen;
  std::thread reader([&] {
    while (!seen.contains(steps)) {
      const World& frame = frames.latest();
      seen[frame.clock().step] = compute_summary(frame);
      std::this_thread::yield();
    }
  });
  std::vector<std::uint64_t> expected_summaries{compute_summary(world)};
  while (world.clock().step < steps) {
    world.step(world.ask_bots());
    frames.publish();
    expected_summaries.push_back(compute_summary(world));
  }
  reader.join();
  for (const auto& [step, sum] : seen)
    BOOST_TEST(sum == expected_summaries[static_cast<std::size_t>(step)]);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::rewind_test
