// The code blocks of docs/names.md.

#include <array>
#include <cstdint>
#include <mka/attach.hpp>
#include <mka/game.hpp>

namespace docs::names {

enum class ItemId { potion = 123'457, key };
constexpr auto list_enum_ranges(ItemId) { return std::array{ItemId::potion}; }

bool has_item_names() { return !mka::enum_names<ItemId>().empty(); }

enum class Flag : std::uint8_t { brave = 1, fast = 2, wise = 4 };
enum class Perk : std::uint8_t { scout, healer };
enum class Resource : std::uint8_t { wood, iron };
enum class Weapon : std::uint8_t { sword, bow };
enum class Armor : std::uint8_t { leather, plate };
enum class UnitKind : std::uint8_t { infantry, cavalry };

struct UnitType {
  int id = 0;
};
constexpr std::array unit_types{UnitType{1}, UnitType{2}};

struct Unit {
  std::uint8_t flags = 0;
  std::uint8_t perks = 0;
  std::array<int, 2> stock = {};
  std::array<std::array<int, 2>, 2> damage = {};
  const UnitType* type = nullptr;
  void (*think)(Unit&) = nullptr;
};

void idle(Unit& unit);
void chase(Unit& unit);

void describe(mka::Describe<Unit>& unit) {
  unit.field("flags", &Unit::flags).name_values<Flag>("flags");
  unit.field("perks", &Unit::perks).name_bits<Perk>("perks");
  unit.field("stock", &Unit::stock).name_indices<Resource>("stock");
  unit.field("damage", &Unit::damage).name_indices<Weapon, Armor>("damage");
  unit.constant("type", &Unit::type, unit_types, &UnitType::id);
  unit.one_of("think", &Unit::think, {idle, chase}).name_values("think", {"idle", "chase"});
}

struct Army : mka::Table<"armies"> {
  using Men = mka::Column<Army, "men", std::array<std::int32_t, 2>>;
  using Flags = mka::Column<Army, "flags", std::uint8_t>;
  using Perks = mka::Column<Army, "perks", std::uint8_t>;
};

void name_army_columns(mka::Game& game) {
  game.name_indices<Army::Men, UnitKind>();
  game.name_values<Army::Flags, Flag>();
  game.name_bits<Army::Perks, Perk>();
}

void declare_stock_history(mka::Attach<Unit>& game) {
  game.declare_appended("world", "stock");
  game.declare_former_names("world", "stock", {"wood", "iron", "count"});
}

}  // namespace docs::names
