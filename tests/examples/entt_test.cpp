#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <entt/entity/registry.hpp>
#include <functional>
#include <memory>
#include <mka/attach.hpp>
#include <mka/attach/entt.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/snapshot.hpp>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "example.hpp"

namespace mka::test {
namespace {

struct Health {
  int points = 0;
};
struct Name {
  std::string text;
};
/// It can't move, so EnTT deletes it in place.
struct Pinned {
  Pinned() = default;
  Pinned(Pinned&&) = delete;
  int value = 0;
};
struct Tag {};
struct Asleep {};
struct StableTag {
  static constexpr bool in_place_delete = true;
};

/// Changes its registry at random, with a group and a listener at work.
struct Churn {
  explicit Churn(std::uint64_t seed) : random(static_cast<std::uint32_t>(seed)) {
    // The partial group gets and excludes components that a load brings after the owned ones.
    if (seed % 2 == 0) {
      registry.group<Health, Name>();
    } else {
      registry.group<Health, Name>(entt::get<Tag>, entt::exclude<Asleep>);
    }
    registry.on_construct<Health>().connect<&Churn::add_health>();
    for (int count = 0; count < 10; ++count) registry.emplace<Pinned>(registry.create());
  }

  static void add_health(entt::registry& registry, entt::entity entity) {
    registry.get<Health>(entity).points += 100;
  }

  template <class Component>
  bool toggle_component(entt::entity entity) {
    if (registry.remove<Component>(entity) > 0) return false;
    registry.emplace<Component>(entity);
    return true;
  }

  void mutate_registry() {
    const auto& ids = registry.storage<entt::entity>();
    const auto choice = random() % 18;
    if (choice < 2 || ids.free_list() == 0) return void(registry.create());
    const entt::entity entity = ids.data()[random() % ids.free_list()];
    const int value = static_cast<int>(random() % 1'000);
    if (choice < 4) {
      registry.destroy(entity);
    } else if (choice < 7) {
      if (toggle_component<Health>(entity)) registry.get<Health>(entity).points = value;
    } else if (choice < 9) {
      if (toggle_component<Name>(entity)) registry.get<Name>(entity).text = std::to_string(value);
    } else if (choice < 12) {
      if (toggle_component<Pinned>(entity)) registry.get<Pinned>(entity).value = value;
    } else if (choice < 15) {
      choice == 12 ? toggle_component<Tag>(entity) : toggle_component<StableTag>(entity);
    } else if (choice < 17) {
      choice == 15 ? toggle_component<Tag>(entity) : toggle_component<Asleep>(entity);
    } else if (value < 100) {
      // A hint can leave a gap among the ids.
      std::ignore = registry.create(static_cast<entt::entity>(value));
    }
  }

  std::minstd_rand random;
  entt::registry registry;
};

std::shared_ptr<const Definition> define_churn() {
  Attach<Churn> game("churn");
  auto registry = describe_registry(game.state().value("random", &Churn::random), &Churn::registry);
  registry.component<Health>("health").field("points", &Health::points);
  registry.component<Name>("name").field("text", &Name::text);
  registry.component<Pinned>("pinned").field("value", &Pinned::value);
  registry.component<Tag>("tag");
  registry.component<StableTag>("stable_tag");
  registry.component<Asleep>("asleep");
  game.start([](std::uint64_t seed) { return std::make_unique<Churn>(seed); });
  game.step([](Churn& churn) {
    for (int count = 0; count < 25; ++count) churn.mutate_registry();
  });
  game.restorable();
  return std::move(game).finish();
}

/// Returns the iteration order of the registry's storages, including tombstones and released ids.
std::string format_registry(const Simulation& game) {
  entt::registry& registry = state_of<Churn>(game).registry;
  std::string text;
  const auto append_entities = [&](const auto& entities) {
    for (const entt::entity entity : entities)
      text += std::to_string(entt::to_integral(entity)) + " ";
    text += "\n";
  };
  const auto append_storage = [&](const entt::sparse_set& storage) {
    text += std::to_string(storage.free_list()) + ": ";
    append_entities(storage);
  };
  append_storage(registry.storage<entt::entity>());
  append_storage(registry.storage<Health>());
  append_storage(registry.storage<Name>());
  append_storage(registry.storage<Pinned>());
  append_storage(registry.storage<Tag>());
  append_storage(registry.storage<StableTag>());
  append_entities(registry.view<Health, Pinned>(entt::exclude<Tag>));
  append_entities(registry.view<StableTag, Pinned>());
  if (const auto group = registry.group_if_exists<const Health, const Name>())
    append_entities(group);
  if (const auto group = registry.group_if_exists<const Health, const Name>(
          entt::get<const Tag>, entt::exclude<const Asleep>))
    append_entities(group);
  return text;
}

constexpr entt::id_type named_id = 7;

struct Herd {
  entt::registry registry;
};
using HerdRegistry = DescribeRegistry<Herd, entt::registry Herd::*>;
using ChangeRegistry = std::function<void(entt::registry&)>;

/// Returns a game whose start calls `set_up`, and whose description ends with `declare`.
std::unique_ptr<Simulation> create_herd(const ChangeRegistry& set_up,
                                        const std::function<void(HerdRegistry&)>& declare = {},
                                        bool is_restorable = true) {
  Attach<Herd> game("herd");
  auto registry = describe_registry(game.state(), &Herd::registry);
  registry.component<Health>("health").field("points", &Health::points);
  registry.component<Tag>("tag");
  if (declare) declare(registry);
  game.start([set_up](std::uint64_t /*seed*/) {
    auto herd = std::make_unique<Herd>();
    set_up(herd->registry);
    return herd;
  });
  game.step([](Herd& /*herd*/) {});
  if (is_restorable) game.restorable();
  return std::move(game).finish()->create(1, {.threads = 1});
}

entt::registry& get_registry(const Simulation& game) { return state_of<Herd>(game).registry; }

void leave_empty(entt::registry& /*registry*/) {}
void create_free_group(entt::registry& registry) { registry.group(entt::get<Health, Tag>); }
void observe_health(entt::registry& registry) {
  registry.storage<entt::reactive>().on_construct<Health>();
}

/// Gives five entities their components in orders that differ from each other.
void populate_registry(entt::registry& registry) {
  std::vector<entt::entity> entities(5);
  registry.create(entities.begin(), entities.end());
  for (const std::size_t index : {0U, 1U, 2U, 3U, 4U}) registry.emplace<Health>(entities[index]);
  for (const std::size_t index : {3U, 0U, 4U, 1U}) registry.emplace<Tag>(entities[index]);
  registry.erase<Health>(entities[0]);
  registry.emplace<Health>(entities[0]);
}

template <class Entities>
std::vector<std::uint32_t> list_ids(const Entities& entities) {
  std::vector<std::uint32_t> ids;
  for (const entt::entity entity : entities) ids.push_back(entt::to_integral(entity));
  return ids;
}

/// Returns the error of a step of `game` that follows `change`.
std::string get_step_error(Simulation& game, const ChangeRegistry& change) {
  change(get_registry(game));
  try {
    game.step();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

struct Entt : Example {
  Entt() : Example("entt") {}
};

BOOST_FIXTURE_TEST_SUITE(registries, Entt)

BOOST_AUTO_TEST_CASE(a_loaded_registry_has_the_order_and_the_next_ids_of_an_uninterrupted_run) {
  const auto definition = define_churn();
  std::size_t hole_count = 0;
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const auto uninterrupted = definition->create(seed, {.threads = 1});
    auto loaded = definition->create(seed, {.threads = 1});
    for (int step = 0; step < 40; ++step) {
      BOOST_TEST_INFO_SCOPE("seed " << seed << ", step " << step);
      if (step % 3 == 0) loaded = definition->load(*loaded, {.threads = 1});
      BOOST_REQUIRE_EQUAL(format_registry(*loaded), format_registry(*uninterrupted));
      BOOST_REQUIRE_EQUAL(loaded->fingerprint(), uninterrupted->fingerprint());
      hole_count += loaded->rows(*loaded->schema().find("pinned_holes"));
      loaded->step();
      uninterrupted->step();
    }
  }
  BOOST_TEST(hole_count > 300U);
}

BOOST_AUTO_TEST_CASE(a_restore_retains_unlisted_components_and_the_addresses_of_pinned_ones) {
  struct Sprite {
    const Pinned* pinned = nullptr;
    std::size_t slot = 0;
  };
  const auto definition = define_churn();
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const auto game = definition->create(seed, {.threads = 1});
    entt::registry& registry = state_of<Churn>(*game).registry;
    const auto& pinned = registry.storage<Pinned>();
    std::size_t retained_count = 0;
    for (int round = 0; round < 20; ++round) {
      BOOST_TEST_INFO_SCOPE("seed " << seed << ", round " << round);
      game->step();
      const auto checkpoint = game->keep();
      const std::string expected = format_registry(*game);
      game->step();
      std::vector<entt::entity> entities;
      for (const entt::entity entity : registry.view<entt::entity>()) {
        const Pinned* const component = registry.try_get<Pinned>(entity);
        registry.emplace_or_replace<Sprite>(entity, component,
                                            component ? pinned.index(entity) : 0);
        entities.push_back(entity);
      }
      game->restore(*checkpoint);
      BOOST_REQUIRE_EQUAL(format_registry(*game), expected);
      for (const entt::entity entity : entities) {
        if (!registry.valid(entity)) continue;
        BOOST_REQUIRE(registry.all_of<Sprite>(entity));
        const Sprite& sprite = registry.get<Sprite>(entity);
        if (!sprite.pinned || !pinned.contains(entity) || pinned.index(entity) != sprite.slot)
          continue;
        BOOST_REQUIRE_EQUAL(&pinned.get(entity), sprite.pinned);
        ++retained_count;
      }
    }
    BOOST_TEST(retained_count > 10U);
  }
}

BOOST_AUTO_TEST_CASE(a_save_that_entt_cannot_represent_is_rejected) {
  const auto definition = define_churn();
  const auto game = definition->create(1, {.threads = 1});
  entt::registry& registry = state_of<Churn>(*game).registry;
  game->step();
  registry.destroy(*registry.view<Pinned>().begin());
  game->step();
  const auto expect_load_error = [&](const std::string& table, const std::string& column,
                                     std::uint64_t value) {
    Snapshot state;
    state.assign(*game, game->workers());
    const ColumnRef column_ref = state.schema().column_named(table, column);
    BOOST_REQUIRE(state.rows(column_ref.table) > 0);
    state.set(column_ref, 0, value);
    BOOST_CHECK_EXCEPTION(definition->load(state, {.threads = 1}), Error, [&](const Error& error) {
      return error.cause().contains("cannot be restored");
    });
  };
  const entt::entity live = registry.storage<entt::entity>().data()[1];
  expect_load_error("entities", "entity", 0xFFFF'FFFF);
  expect_load_error("entities", "entity",
                    entt::to_integral(entt::entt_traits<entt::entity>::next(live)));
  expect_load_error("pinned", "entity", 5'000);
  expect_load_error("pinned_holes", "slot", 4'000'000'000);
}

BOOST_AUTO_TEST_CASE(state_that_a_load_would_lose_is_rejected_in_the_step_that_creates_it) {
  const std::vector<std::pair<ChangeRegistry, std::string>> cases{
      {create_free_group, "group(name, entt::get<...>)"},
      {[](entt::registry& registry) { registry.group<Health, Tag>(); },
       "Create the group in the start"},
      {[](entt::registry& registry) { observe_health(registry), populate_registry(registry); },
       "entity_set"},
      {[](entt::registry& registry) {
         registry.storage<Health>(named_id).emplace(registry.create());
       },
       "with the id 7"},
      {[](entt::registry& registry) {
         registry.storage<entt::entity>().start_from(entt::entity{50});
       },
       "start_from"}};
  for (const auto& [change, expected] : cases) {
    const std::string error = get_step_error(*create_herd(leave_empty), change);
    BOOST_TEST(error.contains(expected), error);
    BOOST_TEST(get_step_error(*create_herd(leave_empty, {}, false), change) == "no error");
  }
}

BOOST_AUTO_TEST_CASE(ignored_groups_and_storages_are_accepted) {
  const auto game = create_herd(leave_empty, [](HerdRegistry& registry) {
    registry.ignore_group(entt::get<Health, Tag>);
    registry.ignore_storage(entt::type_hash<entt::reactive>::value());
  });
  create_free_group(get_registry(*game));
  observe_health(get_registry(*game));
  BOOST_TEST(get_step_error(*game, populate_registry) == "no error");
}

BOOST_AUTO_TEST_CASE(described_groups_and_storages_load_in_their_order) {
  const auto game = create_herd(
      [](entt::registry& registry) { create_free_group(registry), observe_health(registry); },
      [](HerdRegistry& registry) {
        registry.group("tagged", entt::get<Health, Tag>);
        registry.entity_set<entt::reactive>("healed");
        registry.component<Health>("old_health", named_id).field("points", &Health::points);
      });
  entt::registry& original = get_registry(*game);
  populate_registry(original);
  original.storage<entt::reactive>().erase(entt::entity{2});
  original.storage<Health>(named_id).emplace(entt::entity{3}, 40);
  game->step();
  const auto loaded_game = game->definition().load(*game, {.threads = 1});
  entt::registry& loaded = get_registry(*loaded_game);
  BOOST_TEST(list_ids(loaded.group(entt::get<Health, Tag>)) ==
             list_ids(original.group(entt::get<Health, Tag>)));
  BOOST_TEST(list_ids(loaded.storage<entt::reactive>()) ==
             list_ids(original.storage<entt::reactive>()));
  BOOST_TEST(loaded.storage<Health>(named_id).get(entt::entity{3}).points == 40);
}

BOOST_AUTO_TEST_CASE(a_reactive_storage_that_was_empty_is_empty_after_a_load) {
  const auto game = create_herd(observe_health);
  populate_registry(get_registry(*game));
  get_registry(*game).storage<entt::reactive>().clear();
  game->step();
  const auto loaded = game->definition().load(*game, {.threads = 1});
  BOOST_TEST(get_registry(*loaded).storage<entt::reactive>().empty());
}

BOOST_AUTO_TEST_CASE(ids_continue_from_the_argument_of_start_from) {
  const auto game = create_herd([](entt::registry& registry) {
    registry.storage<entt::entity>().start_from(entt::entity{100});
    populate_registry(registry);
  });
  const auto initial_state = game->keep();
  populate_registry(get_registry(*game));
  game->step();
  const auto loaded = game->definition().load(*game, {.threads = 1});
  BOOST_TEST(entt::to_integral(get_registry(*loaded).create()) == 110U);
  game->restore(*initial_state);
  BOOST_TEST(entt::to_integral(get_registry(*game).create()) == 105U);
}

BOOST_AUTO_TEST_CASE(possible_groups_of_another_registry_type_need_a_declaration) {
  enum class Id : std::uint32_t {};
  struct Custom {
    entt::basic_registry<Id> registry;
  };
  const auto create_game = [](bool is_declared) {
    Attach<Custom> game("custom");
    auto registry = describe_registry(game.state(), &Custom::registry);
    registry.component<Tag>("tag");
    if (is_declared) registry.skip_group_check();
    game.start([](std::uint64_t /*seed*/) {
      auto custom = std::make_unique<Custom>();
      custom->registry.group<Tag>();
      return custom;
    });
    game.step([](Custom& /*custom*/) {});
    game.restorable();
    return std::move(game).finish()->create(1, {.threads = 1});
  };
  BOOST_CHECK_EXCEPTION(create_game(false), Error, [](const Error& error) {
    return error.next_step().contains("skip_group_check");
  });
  BOOST_CHECK_NO_THROW(create_game(true));
}

BOOST_AUTO_TEST_CASE(entities_are_created_and_destroyed_across_a_save_and_load) {
  expect_load_matches_uninterrupted_run(40);
  const auto table = [&](const std::string& save, const std::string& name) {
    return run_example("export " + save + " --table " + name);
  };
  BOOST_TEST(table("first.mks", "entities_released").get_size("rows") > 0U);
  BOOST_TEST(table("last.mks", "lamb").get_size("rows") > 0U);
  BOOST_TEST(table("first.mks", "entities").get_string("rows") !=
             table("last.mks", "entities").get_string("rows"));
}

BOOST_AUTO_TEST_CASE(the_example_passes_its_audit) {
  run_game("--steps 40 --record game.mkr");
  BOOST_TEST(run_example("audit game.mkr").get_string("diverged") == "false");
}

BOOST_AUTO_TEST_CASE(the_example_links_no_engine) { expect_no_engine_symbols(); }

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test
