// Compiles without macros. Each macro adds one error that the compiler must reject.

#include <mka/game.hpp>

using namespace mka;

struct Town : Table<"towns"> {
  using Gold = Column<Town, "gold", std::int64_t>;
  using Zoom = Column<Town, "zoom", std::uint8_t, local>;
};
struct Ship : Table<"ships"> {
  using Port = Column<Ship, "port", Ref<Town>, group_key>;
  using Cargo = Column<Ship, "cargo", std::int64_t>;
};

struct Sailor : Table<"sailors", dynamic> {
  using Age = Column<Sailor, "age", std::uint8_t>;
};

static_assert(std::is_class_v<Error>, "game.hpp declares it");

struct Order {
  std::int32_t amount = 0;
#ifdef LEAVING_OUT_A_FIELD
  std::int32_t unnamed = 0;
#endif
  static constexpr auto record = describe("order", "amount");
};

struct Christen {
  std::vector<std::string> names;
  static constexpr auto record = describe("christen", "names");
};

#ifdef SENDING_A_128_BIT_INTEGER
struct Deposit {
  __int128 amount = 0;
  static constexpr auto record = describe("deposit", "amount");
};
void define_deposit(Game& game) {
  game.command([](Deposit) { return true; });
}
#endif

void load_cargo(Rows<Ship> ships, Entities<Ship> all, Read<Ship::Port> port, Read<Town::Gold> gold,
                Write<Ship::Cargo> cargo) {
  for (auto ship : ships) {
    cargo[ship] = gold[port[ship]] + gold[port[all[0]]];
#ifdef WRITING_THROUGH_READ
    gold[port[ship]] = 0;
#endif
#ifdef WRITING_ANOTHER_ROW
    cargo[all[0]] = 0;
#endif
#ifdef INDEXING_ANOTHER_TABLE
    cargo[ship] = gold[ship];
#endif
  }
}

void unload_cargo(Rows<Town> towns, [[maybe_unused]] Entities<Town> all,
                  OwnGroups<Ship::Port> ships_in, ReadOwn<Ship::Cargo> cargo,
                  Write<Town::Gold> gold) {
  for (auto town : towns) {
    for (auto ship : ships_in[town]) gold[town] += cargo[ship];
#ifdef WALKING_ANOTHER_ROWS_GROUP
    gold[town] += cargo[ships_in[all[0]][0]];
#endif
  }
}

void define_game(Game& game) {
  game.system<unload_cargo>("unload", Every::day);
  game.system<load_cargo>("load", Every::day);
  game.command([](Order, WriteAny<Town::Gold>) { return true; });
#ifdef CREATING_IN_BATCHES
  game.system("hire", Every::day, [](Rows<Ship>, Create<Sailor::Age>) {});
#endif
#ifdef WRITING_WITHOUT_ROWS
  game.system("once", Every::day, [](Write<Town::Gold>) {});
#endif
#ifdef RETURNING_NOTHING
  game.command([](Order, WriteAny<Town::Gold>) {});
#endif
#ifdef SENDING_A_LIST_OF_STRINGS
  game.command([](const Christen&) { return true; });
#endif
#ifdef ASKING_FOR_THE_WORLD
  game.system("all", Every::day, [](Rows<Ship>, World*) {});
#endif
#ifdef WRITING_ANYWHERE_IN_BATCHES
  game.system("race", Every::day, [](Rows<Ship>, WriteAny<Town::Gold>) {});
#endif
#ifdef WRITING_IN_A_QUERY
  game.query("tooltip", [](WriteAny<Town::Gold>) {});
#endif
#ifdef READING_A_LOCAL_COLUMN
  game.system("peek", Every::day, [](Rows<Town>, Read<Town::Zoom>) {});
#endif
}
