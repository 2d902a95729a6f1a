// Objects that std::shared_ptr owns, across a load and a restore.

#include <array>
#include <boost/test/unit_test.hpp>
#include <map>
#include <memory>
#include <mka/replay/player.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/salvage.hpp>
#include <mka/state/snapshot.hpp>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "attach/games.hpp"
#include "corrupt_columns.hpp"

namespace mka::test::shared_objects_test {
namespace {

struct Purse {
  int gold = 0;
};
void describe(Describe<Purse>& purse) { purse.field("gold", &Purse::gold); }

struct Hero : std::enable_shared_from_this<Hero> {
  int hp = 0;
  std::shared_ptr<Purse> purse;
};
void describe(Describe<Hero>& hero) { hero.field("hp", &Hero::hp).field("purse", &Hero::purse); }

using HeroPointer = std::shared_ptr<Hero>;

struct Guild {
  std::vector<HeroPointer> heroes;
  std::unordered_map<int, HeroPointer> selected;
  std::array<HeroPointer, 2> guards{std::make_shared<Hero>(), std::make_shared<Hero>()};
  HeroPointer leader;
  std::vector<HeroPointer> queue;
  HeroPointer target;
  std::weak_ptr<Hero> observed;
  std::set<HeroPointer> marked;
  HeroPointer drawn;  // Not described.
};

std::shared_ptr<const Definition> define_guild() {
  return define_attached_game<Guild>([](Attach<Guild>& game) {
    auto state = game.state();
    state.table("heroes", &Guild::heroes);
    state.table("selected", &Guild::selected);
    state.table("guards", &Guild::guards);
    state.field("leader", &Guild::leader)
        .field("queue", &Guild::queue)
        .pointer("target", &Guild::target, "heroes")
        .pointer("observed", &Guild::observed, "heroes")
        .pointer("marked", &Guild::marked, "heroes");
    game.restorable();
  });
}

/// Returns, for each owner of a hero or a purse, the index of the first owner of the same object.
std::vector<std::size_t> list_first_owners(const Guild& guild) {
  std::vector<HeroPointer> heroes = guild.heroes;
  for (const auto& [key, hero] : std::map(guild.selected.begin(), guild.selected.end()))
    heroes.push_back(hero);
  heroes.insert(heroes.end(), guild.guards.begin(), guild.guards.end());
  heroes.insert(heroes.end(), guild.queue.begin(), guild.queue.end());
  heroes.insert(heroes.end(), {guild.leader, guild.target, guild.observed.lock()});
  std::map<const void*, std::size_t> first_owners{{nullptr, 0}};
  std::vector<std::size_t> indices;
  const auto add_owner = [&](const void* object) {
    indices.push_back(first_owners.emplace(object, indices.size() + 1).first->second);
  };
  for (const HeroPointer& hero : heroes) {
    add_owner(hero.get());
    add_owner(hero ? hero->purse.get() : nullptr);
    indices.push_back(guild.marked.count(hero));
  }
  return indices;
}

void change_owners(Guild& guild, std::mt19937& random) {
  const auto pick_listed = [&] { return guild.heroes[random() % guild.heroes.size()]; };
  const auto pick_any = [&] {
    return random() % 3 == 0 ? std::make_shared<Hero>() : pick_listed();
  };
  guild.heroes.push_back(guild.heroes.empty() ? std::make_shared<Hero>() : pick_any());
  guild.selected[static_cast<int>(random() % 4)] = pick_any();
  guild.guards.at(random() % 2) = pick_any();
  guild.leader = random() % 4 == 0 ? nullptr : pick_any();
  guild.queue.assign(random() % 3, pick_any());
  guild.target = random() % 4 == 0 ? nullptr : pick_listed();
  guild.observed = pick_listed();
  guild.marked.insert(pick_listed());
  const HeroPointer changed = pick_listed();
  ++changed->hp;
  changed->purse =
      random() % 2 == 0 ? std::make_shared<Purse>(Purse{changed->hp}) : pick_listed()->purse;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shared_objects)

BOOST_AUTO_TEST_CASE(a_load_and_a_restore_reproduce_which_owners_share_an_object) {
  const auto definition = define_guild();
  const auto game = definition->create(1, {});
  const auto restored = definition->create(1, {});
  std::mt19937 random(7);
  for (int step = 0; step < 30; ++step) {
    change_owners(state_of<Guild>(*game), random);
    game->step();
    const auto expected = list_first_owners(state_of<Guild>(*game));
    const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
    BOOST_TEST(list_first_owners(state_of<Guild>(*loaded)) == expected);
    restored->restore(*game);
    BOOST_TEST(list_first_owners(state_of<Guild>(*restored)) == expected);
  }
}

BOOST_AUTO_TEST_CASE(loaded_pointers_share_the_reference_count_of_their_target) {
  const auto definition = define_guild();
  const auto game = definition->create(1, {});
  Guild& original = state_of<Guild>(*game);
  original.observed = original.target = original.heroes.emplace_back(std::make_shared<Hero>());
  game->step();
  const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
  Guild& guild = state_of<Guild>(*loaded);
  BOOST_TEST(guild.target.use_count() == 2);
  BOOST_TEST(guild.target->shared_from_this() == guild.heroes.at(0));
  guild.heroes.clear();
  BOOST_TEST(!guild.observed.expired());
  guild.target.reset();
  BOOST_TEST(guild.observed.expired());
}

BOOST_AUTO_TEST_CASE(sharing_changes_the_fingerprint_and_an_undescribed_owner_does_not) {
  const auto get_fingerprint = [](bool is_shared, bool is_drawn) {
    const auto game = define_guild()->create(1, {});
    Guild& guild = state_of<Guild>(*game);
    const auto first = std::make_shared<Hero>();
    guild.heroes = {first, is_shared ? first : std::make_shared<Hero>()};
    if (is_drawn) guild.drawn = first;
    game->step();
    return game->fingerprint();
  };
  BOOST_TEST(get_fingerprint(true, false) != get_fingerprint(false, false));
  BOOST_TEST(get_fingerprint(false, true) == get_fingerprint(false, false));
  BOOST_TEST(get_fingerprint(true, true) == get_fingerprint(true, false));
}

BOOST_AUTO_TEST_CASE(objects_stay_shared_when_a_release_reorders_their_tables) {
  const auto define_release = [](bool is_later) {
    return define_attached_game<Guild>([is_later](Attach<Guild>& game) {
      if (is_later) game.state().table("queue", &Guild::queue);
      game.state().table("heroes", &Guild::heroes);
      if (!is_later) game.state().table("queue", &Guild::queue);
      game.restorable();
    });
  };
  const auto game = define_release(false)->create(1, {});
  Guild& guild = state_of<Guild>(*game);
  guild.heroes = {std::make_shared<Hero>(), std::make_shared<Hero>()};
  guild.queue = {guild.heroes[1], guild.heroes[0]};
  game->step();
  const auto loaded = load_game(*define_release(true), write_memory_save(*game)).simulation;
  BOOST_TEST(list_first_owners(state_of<Guild>(*loaded)) == list_first_owners(guild));
}

BOOST_AUTO_TEST_CASE(a_game_without_sharing_has_the_fingerprint_of_one_with_values) {
  struct Purses {
    std::vector<Purse> values{{3}};
    std::vector<std::shared_ptr<Purse>> owners{std::make_shared<Purse>(Purse{3})};
  };
  const auto create_game = [](auto member) {
    return define_attached_game<Purses>([member](Attach<Purses>& game) {
             game.state().table("purses", member);
             game.restorable();
           })
        ->create(1, {});
  };
  const auto with_values = create_game(&Purses::values);
  const auto with_owners = create_game(&Purses::owners);
  BOOST_TEST(with_owners->fingerprint() == with_values->fingerprint());

  // The files of format 2 lack the auxiliary table, as those of `with_values` do.
  MemorySink sink;
  Recorder recorder(sink, *with_values, {.new_game = true});
  recorder.step({});
  recorder.finish();
  Player player(Recording(memory_source(sink.bytes)), with_owners->definition().shared_from_this(),
                {});
  BOOST_TEST(!player.seek(1));
}

BOOST_AUTO_TEST_CASE(owners_of_different_types_are_rejected) {
  struct Bank {
    std::shared_ptr<Purse> purse = std::make_shared<Purse>();
    std::shared_ptr<int> first_coin = std::make_shared<int>();
    std::shared_ptr<int> second_coin = first_coin;
    std::shared_ptr<Purse> same_purse = purse;
  };
  const auto definition = define_attached_game<Bank>([](Attach<Bank>& game) {
    game.state()
        .field("purse", &Bank::purse)
        .field("first_coin", &Bank::first_coin)
        .field("second_coin", &Bank::second_coin)
        .field("same_purse", &Bank::same_purse);
    game.step([](Bank& bank) { bank.first_coin = {bank.purse, &bank.purse->gold}; });
    game.restorable();
  });
  const auto game = definition->create(1, {});
  Snapshot state;
  state.assign(*game, game->workers());
  state.set(state.schema().column_named("first_coin@_shared", "object"), 0, 1);
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::incompatible, [&] { definition->load(state, {}); }),
               "shared object 1 has owners of different types"));
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { game->step(); }), "first_coin"));
}

BOOST_AUTO_TEST_CASE(a_migrations_copy_of_a_shared_object_is_not_shared) {
  const auto define = [](bool has_migration) {
    return define_attached_game<Guild>([&](Attach<Guild>& game) {
      game.state().table("heroes", &Guild::heroes);
      game.restorable();
      if (!has_migration) return;
      game.migration("a recruit", [](AttachedMigrator& save) {
        save.get_table("heroes").get_rows().at(0).copy().set("hp", 9);
      });
    });
  };
  const auto game = define(false)->create(1, {});
  state_of<Guild>(*game).heroes.assign(2, std::make_shared<Hero>());
  const auto loaded = load_game(*define(true), write_memory_save(*game)).simulation;
  const std::vector<HeroPointer>& heroes = state_of<Guild>(*loaded).heroes;
  BOOST_TEST_REQUIRE(heroes.size() == 3U);
  BOOST_TEST((heroes[0] == heroes[1]));
  BOOST_TEST(heroes[0]->hp == 0);
  BOOST_TEST(heroes[2]->hp == 9);
}

BOOST_AUTO_TEST_CASE(salvage_warns_when_it_loses_which_objects_are_shared) {
  const auto game = define_guild()->create(1, {});
  state_of<Guild>(*game).heroes.assign(2, std::make_shared<Hero>());
  MemorySink intact;
  write_save(*game, intact, game->workers());
  const TableInfo& list = game->schema().tables[game->schema().table_named("heroes@_shared")];
  const std::string column = list.name + "." + list.columns.back().name;
  const SalvageResult result =
      salvage_save(memory_source(corrupt_each_column(intact.bytes).at(column)), game->workers());
  BOOST_TEST_REQUIRE(result.crash_risks.size() == 1U);
  BOOST_TEST(result.crash_risks[0] == column + " no longer says which objects are shared");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::shared_objects_test
