// Arrays and flags on the engine, when the next release changes the enum behind them.

#include <array>
#include <boost/test/unit_test.hpp>
#include <mka/save/load_game.hpp>

#include "libmka/small_games.hpp"

namespace mka::test::numbering_test {
namespace {

enum class OldTroop : std::uint8_t { foot, horse };
enum class NewTroop : std::uint8_t { horse, cannon, foot };
enum class OldTrait : std::uint16_t { veteran = 1, mercenary = 512 };
enum class NewTrait : std::uint16_t { mercenary = 1, elite = 2, veteran = 1'024 };
enum class TraitIndex : std::uint8_t { elite, veteran, mercenary };

struct Army : Table<"armies"> {
  template <std::size_t length>
  using Men = Column<Army, "men", std::array<std::int32_t, length>>;
  using Traits = Column<Army, "traits", std::uint16_t>;
};

Save save_old_army(bool has_names) {
  World world(build_rules([&](Game& game) {
                game.table<Army::Men<2>, Army::Traits>({.rows = 1});
                if (has_names) game.name_indices<Army::Men<2>, OldTroop>();
                if (has_names) game.name_values<Army::Traits, OldTrait>();
                game.start("muster", [](Entities<Army> armies, WriteAny<Army::Men<2>> men,
                                        WriteAny<Army::Traits> traits) {
                  for (const auto army : armies) {
                    men[0][army] = 900;
                    men[1][army] = 100;
                    traits[army] = 512;
                  }
                });
              }),
              1);
  MemorySink sink;
  write_save(world, sink, world.workers());
  return Save(memory_source(std::move(sink.bytes)));
}

template <class Declare>
std::unique_ptr<Simulation> load_new_army(const Save& save, const Declare& declare) {
  const auto rules = build_rules([&](Game& game) {
    game.table<Army::Men<3>, Army::Traits>({.rows = 1});
    declare(game);
  });
  return load_game(*rules, save).simulation;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(engine_numberings)

BOOST_AUTO_TEST_CASE(array_elements_and_flags_load_by_name) {
  const auto world = load_new_army(save_old_army(true), [](Game& game) {
    game.name_indices<Army::Men<3>, NewTroop>();
    game.name_values<Army::Traits, NewTrait>();
  });
  BOOST_TEST(read_column_cells(*world, "armies", "men[0]").at(0) == 100U);
  BOOST_TEST(read_column_cells(*world, "armies", "men[1]").at(0) == 0U);
  BOOST_TEST(read_column_cells(*world, "armies", "men[foot]").at(0) == 900U);
  BOOST_TEST(read_column_cells(*world, "armies", "traits").at(0) == 1U);
}

BOOST_AUTO_TEST_CASE(flags_load_into_bits_that_an_enum_indexes) {
  const auto world = load_new_army(save_old_army(true), [](Game& game) {
    game.name_indices<Army::Men<3>, NewTroop>();
    game.name_bits<Army::Traits, TraitIndex>();
  });
  BOOST_TEST(read_column_cells(*world, "armies", "traits").at(0) == 4U);
}

BOOST_AUTO_TEST_CASE(an_unnamed_array_grows_only_by_a_declaration) {
  const Save save = save_old_army(false);
  const std::string message = catch_error_message(
      ErrorKind::incompatible, [&] { load_new_army(save, [](Game& /*game*/) {}); });
  BOOST_TEST(contains(message, R"(declare_appended("armies", "men"))"));
  const auto world =
      load_new_army(save, [](Game& game) { game.declare_appended("armies", "men"); });
  BOOST_TEST(read_column_cells(*world, "armies", "men[1]").at(0) == 100U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::numbering_test
