// A restorable game whose rules and state are in Lua: see economy.lua.

#include <cstdint>
#include <memory>
#include <mka/attach.hpp>
#include <mka/cli.hpp>
#include <string>

#include "lua_tables.hpp"

namespace {

constexpr const char* economy =
#include "economy.inc"
    ;

struct Motto {
  std::string town;
  std::string text;
};

void describe(mka::Describe<Motto>& motto) {
  motto.field("town", &Motto::town).field("text", &Motto::text);
}

void define_game(mka::Attach<lua::Script>& game) {
  auto state = game.state();
  lua::record(state, "market")
      .field<std::int64_t>("rng")
      .field<std::int64_t>("founded")
      .field<double>("price");
  lua::records(state, "towns")
      .field<std::int64_t>("people")
      .field<double>("gold")
      .field<std::string>("motto");

  const std::string order = game.choice("order", {"sorted", "pairs"}, "In what order towns buy");
  game.start([order](std::uint64_t seed) {
    auto script = std::make_unique<lua::Script>(economy);
    script->call("start_game", static_cast<std::int64_t>(seed), order);
    return script;
  });
  game.command<Motto>("motto", [](lua::Script& script, const Motto& motto) {
    return script.call("set_motto", motto.town, motto.text);
  });
  game.step([](lua::Script& script) {
    script.call("buy_grain");
    mka::end_part("trade");
    script.call("grow_towns");
    mka::end_part("grow");
  });
  game.restorable();
  game.bot("mayors", [](lua::Script& /*script*/, mka::BotOrders& orders) {
    const std::uint64_t step = orders.clock().step;
    orders.send(0, Motto{"Town " + std::to_string(step % 40), "Since " + std::to_string(step)});
  });
}

}  // namespace

int main(int argc, char** argv) {
  return mka::cli::run(argc, argv, {{"lua", "An economy in Lua tables", mka::attach(define_game)}});
}
