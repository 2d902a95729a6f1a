// The code blocks of docs/tutorial.md that are not excerpts of corpus/minimal.

#include <minimal/minimal.hpp>
#include <mka/game.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/save.hpp>
#include <string>
#include <vector>

namespace docs::tutorial {

using namespace mka;

struct Good : Table<"goods"> {
  using Delivered = Column<Good, "delivered", Fixed>;
};
struct Province : Table<"provinces"> {
  using Produces = Column<Province, "produces", Ref<Good>>;
  using Price = Column<Province, "price", Per<Good, Fixed>>;
};

void declare_content(Game& game, const std::vector<std::string>& province_names) {
  game.table<Good::Delivered>({.names = {"grain", "timber", "wool"}});
  game.table<Province::Produces, Province::Price>({.names = province_names});
  game.replace_row("goods", "silk", "wool");
  game.drop_row("goods", "silk");
}

struct Village : Table<"villages"> {
  using Grain = Column<Village, "grain", Fixed>;
};

struct SendGrain {
  Ref<Village> from;
  Ref<Village> to;
  Fixed amount;

  static constexpr auto record = describe("send_grain", "from", "to", "amount");
};

void draw_grain(Read<Village::Grain> grain);

void run_game() {
  const mka::Catalog catalog{{{"villages", "our game", minimal::define}}};
  const auto rules = catalog.create("villages");
  mka::World world(rules, /*seed=*/1);
  mka::Recorder recorder("session.mkr", world);

  std::vector<mka::Command> commands{mka::make_command(*rules, SendGrain{{1}, {2}, 5})};
  recorder.step(commands);
  draw_grain(world.get<mka::Read<Village::Grain>>());

  mka::write_save(world, "quick.mks", world.workers());
  recorder.finish();
}

}  // namespace docs::tutorial
