// Faults from caches outside the state, which differ between a host, a guest and a late joiner.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "guilds.hpp"

namespace faults {
namespace {

using namespace mka;

using Members = Read<Guild::Members>;
using Cache = std::optional<std::int32_t>;

std::int32_t count_members(const Guilds& guilds, const Members& members) {
  std::int32_t total = 0;
  for (auto guild : guilds) total += members[guild] % 1'000;
  return total;
}

void define_dues(Game& game, bool is_faulty) {
  game.system("dues", Every::day,
              [is_faulty](Guilds guilds, Now now, Members members, WriteAny<Guild::Dues> dues) {
                // The bug: a player who joins in mid-month recomputes the total, while the others
                // use the cached one.
                static Cache months_total;
                if (is_faulty && (!months_total || now.date.day() == 1))
                  months_total = count_members(guilds, members);
                dues[guilds[0]] = is_faulty ? *months_total : count_members(guilds, members);
              });
}

/// Defines a weekly system that counts members through a cache, and returns the caching function.
/// The bug is in any other caller of that function: it leaves a stale count in the cache.
template <class Column>
auto define_weekly_count(Game& game, const char* name, bool is_faulty) {
  const auto cache = std::make_shared<Cache>();
  auto count = [cache, is_faulty](const Guilds& guilds, const Members& members) {
    if (is_faulty && !*cache) *cache = count_members(guilds, members);
    return is_faulty ? **cache : count_members(guilds, members);
  };
  game.system(name, Every::week, [=](Guilds guilds, Members members, WriteAny<Column> column) {
    column[guilds[0]] = count(guilds, members);
    cache->reset();
  });
  return count;
}

void define_readers(Game& game, std::string_view fault) {
  const auto count_for_bot =
      define_weekly_count<Guild::Bounty>(game, "bounties", fault == "bot_cache");
  game.bot("guild_master", [=](Guilds guilds, Members members) { count_for_bot(guilds, members); });

  const auto count_for_invariant =
      define_weekly_count<Guild::Tithe>(game, "tithes", fault == "invariant_cache");
  game.invariant("has_members", [=](Guilds guilds, Members members) -> std::optional<std::string> {
    if (count_for_invariant(guilds, members) < 0) return "the guilds' member count is negative";
    return std::nullopt;
  });

  const auto count_for_query =
      define_weekly_count<Guild::Quota>(game, "quotas", fault == "query_cache");
  game.query("roster", [=](Guilds guilds, Members members) { count_for_query(guilds, members); });
  game.query("ledger", [](Guilds guilds, Members members) { count_members(guilds, members); });

  const auto count_for_hook =
      define_weekly_count<Guild::Favour>(game, "favours", fault == "hook_cache");
  game.hook("draw_banners", Point::load,
            [](Guilds guilds, Members members) { count_members(guilds, members); });
  game.hook("warm_caches", Point::load, [=](Guilds guilds, Now now, Members members) {
    if (now.step > 0) count_for_hook(guilds, members);
  });
}

void define_seasons(Game& game, bool is_faulty) {
  const auto memo = std::make_shared<std::int32_t>();
  game.system("seasons", Every::day,
              [is_faulty, memo](Guilds guilds, Now now, WriteAny<Guild::Season> season) {
                const auto week = static_cast<std::int32_t>(now.step / 7);
                // The bug: the cached week only increases, so a rewind does not reset it.
                if (is_faulty && week > *memo) *memo = week;
                season[guilds[0]] = is_faulty ? *memo : week;
              });
}

void define_convoys(Game& game, bool is_faulty) {
  constexpr std::uint64_t sailing_step = 1'234;
  const auto pending = std::make_shared<std::int32_t>();
  game.system("convoys", Every::day,
              [is_faulty, pending](Guilds guilds, Now now, WriteAny<Guild::Shipped> shipped) {
                // The bug: at one step, a value passes to the next step outside the state.
                const std::int32_t cargo =
                    is_faulty ? std::exchange(*pending, now.step == sailing_step ? 50 : 0)
                              : (now.step == sailing_step + 1 ? 50 : 0);
                if (cargo > 0) shipped[guilds[0]] += cargo;
              });
}

}  // namespace

void define_guild_cache_faults(Game& game, std::string_view fault) {
  define_dues(game, fault == "static_cache");
  define_readers(game, fault);
  define_seasons(game, fault == "forward_memo");
  define_convoys(game, fault == "rare_handoff");
}

}  // namespace faults
