#pragma once

#include "state.hpp"

// The guild faults appear only on some players' machines. The table exists only with one of these
// faults, or with `fault=guilds`, which enables no bug.

namespace faults {

struct Guild : mka::Table<"guilds"> {
  template <mka::Name name>
  using Count = mka::Column<Guild, name, std::int32_t>;
  template <mka::Name name>
  using Real = mka::Column<Guild, name, double>;

  using Members = Count<"members">;
  using Dues = Count<"dues">;
  using Bounty = Count<"bounty">;
  using Tithe = Count<"tithe">;
  using Quota = Count<"quota">;
  using Season = Count<"season">;
  using Shipped = Count<"shipped">;
  using Favour = Count<"favour">;

  using Output = Real<"output">;
  using Feast = Count<"feast">;
  using Search = Count<"search">;
  using Motto = Count<"motto">;
  using Tide = mka::Column<Guild, "tide", std::uint64_t>;
  using Margin = Real<"margin">;
  using Watch = Count<"watch">;
  using Route = Count<"route">;
  using Bought = Count<"bought">;
  using Sold = Count<"sold">;
};

using Guilds = mka::Entities<Guild>;

/// Each function declares its routines, with the bug that `fault` names if it implements that one.
void define_guild_cache_faults(mka::Game& game, std::string_view fault);
void define_guild_machine_faults(mka::Game& game, std::string_view fault);

}  // namespace faults
