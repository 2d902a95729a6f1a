#pragma once

#include <cstdint>
#include <mka/game.hpp>
#include <string_view>

namespace faults {

inline constexpr std::size_t town_count = 512;

struct Town : mka::Table<"towns"> {
  template <mka::Name name>
  using Count = mka::Column<Town, name, std::int32_t>;

  using People = Count<"people">;
  using Grain = Count<"grain">;
  using Debt = Count<"debt">;
  using Instalment = Count<"instalment">;

  using Price = Count<"price">;
  using Walls = Count<"walls">;
  using Toll = Count<"toll">;
  using Supply = Count<"supply">;
  using Distance = Count<"distance">;
  using Weight = mka::Column<Town, "weight", double>;
  using Levy = Count<"levy">;
  using Charter = Count<"charter">;
  using Rank = Count<"rank">;
  using Omen = Count<"omen">;
  using Wage = Count<"wage">;
  using Land = Count<"land">;
  using Rent = Count<"rent">;

  using Standing = Count<"standing">;
  using Relief = Count<"relief">;
  using Harvest = Count<"harvest">;
  using Honour = Count<"honour">;
  using Banner = Count<"banner">;
  using Tribute = Count<"tribute">;
  using Interest = mka::Column<Town, "interest", double>;
  using Staple = Count<"staple">;
};

struct Market : mka::Table<"market"> {
  using Index = mka::Column<Market, "index", double>;
};

using Towns = mka::Entities<Town>;

/// Each function declares its routines, with the bug that `fault` names if it implements that one.
void define_hidden_state_faults(mka::Game& game, std::string_view fault);
void define_start_faults(mka::Game& game, std::string_view fault);
void define_race_faults(mka::Game& game, std::string_view fault);
void define_environment_faults(mka::Game& game, std::string_view fault);
void define_library_faults(mka::Game& game, std::string_view fault);
void define_compiler_faults(mka::Game& game, std::string_view fault);
void define_loans(mka::Game& game, std::string_view fault);

}  // namespace faults
