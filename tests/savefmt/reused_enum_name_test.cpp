// A migration's enum value keeps its meaning where a release has renamed it and reused its name.

#include <cstdint>
#include <mka/game.hpp>
#include <utility>

#include "savefmt/states.hpp"

namespace mka::test::reused_enum_name_test {
namespace {

enum class FirstWeapon : std::uint8_t { axe, club };
enum class SecondWeapon : std::uint8_t { axe, club, bow };
enum class ThirdWeapon : std::uint8_t { axe, club, longbow, bow };

struct Unit : Table<"units"> {};
template <class Weapon>
using WeaponColumn = Column<Unit, "weapon", Weapon>;

/// Returns what a migration that writes `written` gives in a save whose enum is `Saved`.
template <class Saved, class Written>
ThirdWeapon load_written_weapon(Written written) {
  Game first("weapons");
  first.table<WeaponColumn<Saved>>({.rows = 1});
  const World old_world(std::move(first).finish(), 1);
  Game last("weapons");
  last.table<WeaponColumn<ThirdWeapon>>({.rows = 1});
  last.rename_value("bow", "longbow");
  last.migration(
      "arm", [written](Migrator& save) { save.set<WeaponColumn<Written>>(Ref<Unit>{0}, written); });
  const World world =
      load_world(std::move(last).finish(), open_save(save_to_bytes(old_world))).world;
  return world.get<Read<WeaponColumn<ThirdWeapon>>>()[Ref<Unit>{0}];
}

BOOST_AUTO_TEST_SUITE(reused_enum_name)

BOOST_AUTO_TEST_CASE(a_value_of_the_current_enum_is_not_renamed) {
  BOOST_TEST((load_written_weapon<FirstWeapon>(ThirdWeapon::bow) == ThirdWeapon::bow));
  BOOST_TEST((load_written_weapon<SecondWeapon>(ThirdWeapon::bow) == ThirdWeapon::bow));
}

BOOST_AUTO_TEST_CASE(a_value_of_the_former_enum_is_renamed) {
  BOOST_TEST((load_written_weapon<FirstWeapon>(SecondWeapon::bow) == ThirdWeapon::longbow));
  BOOST_TEST((load_written_weapon<SecondWeapon>(SecondWeapon::bow) == ThirdWeapon::longbow));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::reused_enum_name_test
