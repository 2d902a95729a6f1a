#include "faults.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "guilds.hpp"

namespace faults {
namespace {

using namespace mka;

void settle_towns(Towns towns, Random<"settlers"> rng, WriteAny<Town::People> people,
                  WriteAny<Town::Grain> grain) {
  for (auto town : towns) {
    people[town] = static_cast<std::int32_t>(rng.between(town, 200, 5'000));
    grain[town] = people[town];
  }
}

void farm_grain(Towns towns, Random<"weather"> rng, Read<Town::Harvest> harvest,
                Read<Town::Toll> toll, Read<Town::Distance> distance, Read<Market::Index> index,
                WriteAny<Town::Grain> grain) {
  const std::int64_t trade = std::bit_cast<std::int64_t>(index[Ref<Market>{}]) & 7;
  for (auto town : towns) {
    const std::int64_t change = rng.between(town, -40, 40) + harvest[town] % 8 - toll[town] % 8 -
                                distance[town] % 8 + trade;
    grain[town] =
        static_cast<std::int32_t>(std::clamp<std::int64_t>(grain[town] + change, 0, 9'999));
  }
}

void grow_population(Towns towns, Read<Town::Grain> grain, Read<Town::Supply> supply,
                     Read<Town::Omen> omen, WriteAny<Town::People> people) {
  for (auto town : towns) {
    const std::int64_t fed = std::int64_t{grain[town]} + supply[town] + omen[town];
    const std::int64_t now = people[town];
    people[town] =
        static_cast<std::int32_t>(std::clamp<std::int64_t>(now + (fed - now) / 64, 1, 9'999));
  }
}

void recruit_members(Guilds guilds, Random<"recruits"> rng, WriteAny<Guild::Members> members) {
  for (auto guild : guilds)
    members[guild] = static_cast<std::int32_t>(rng.between(guild, 1, 1'000));
}

void define_guilds(Game& game, std::string_view fault) {
  game.table<Guild::Members, Guild::Dues, Guild::Bounty, Guild::Tithe, Guild::Quota, Guild::Season,
             Guild::Shipped, Guild::Favour, Guild::Output, Guild::Feast, Guild::Search,
             Guild::Motto, Guild::Tide, Guild::Margin, Guild::Watch, Guild::Route, Guild::Bought,
             Guild::Sold>({.rows = town_count});
  game.system<recruit_members>("recruit", Every::day);
  define_guild_cache_faults(game, fault);
  define_guild_machine_faults(game, fault);
}

}  // namespace

void define_game(Game& game) {
  // The faults from "guilds" on require the guilds table.
  const std::initializer_list<std::string_view> names{
      "none",           "tooltip",        "unmarked_write", "unsaved_cache",   "load_hook",
      "shared_scratch", "float_order",    "uninitialised",  "global_counter",  "pointer_order",
      "wall_clock",     "wall_seconds",   "locale",         "sort_ties",       "hash_order",
      "distribution",   "argument_order", "char_sign",      "long_width",      "fused_multiply",
      "folder_order",   "unseeded_start", "start_cache",    "bad_debt",        "crash",
      "guilds",         "static_cache",   "bot_cache",      "invariant_cache", "query_cache",
      "hook_cache",     "forward_memo",   "rare_handoff",   "core_count",      "real_date",
      "time_budget",    "language",       "maths_library",  "stored_nan",      "stack_slot",
      "brief_scratch",  "shared_total"};
  const std::string fault = game.choice("fault", names, "the bug to switch on");
  game.calendar(Date::of(1350, 1, 1));
  game.table<Town::People, Town::Grain, Town::Debt, Town::Instalment, Town::Price, Town::Walls,
             Town::Toll, Town::Supply, Town::Distance, Town::Weight, Town::Levy, Town::Charter,
             Town::Rank, Town::Omen, Town::Wage, Town::Standing, Town::Relief, Town::Harvest,
             Town::Honour, Town::Banner, Town::Tribute, Town::Interest, Town::Staple, Town::Land,
             Town::Rent>({.rows = town_count});
  game.table<Market::Index>({.rows = 1});
  game.start<settle_towns>("settle");

  define_hidden_state_faults(game, fault);
  define_start_faults(game, fault);
  define_race_faults(game, fault);
  define_environment_faults(game, fault);
  define_library_faults(game, fault);
  define_compiler_faults(game, fault);
  define_loans(game, fault);
  game.system<farm_grain>("farm", Every::day);
  game.system<grow_population>("grow", Every::day);
  if (std::ranges::find(names, fault) >= std::ranges::find(names, "guilds"))
    define_guilds(game, fault);
}

}  // namespace faults
