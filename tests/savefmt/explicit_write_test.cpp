// A migration's write to a new row is preserved or rejected, unless it is a loop's conversion.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/game.hpp>
#include <string>
#include <utility>
#include <vector>

#include "savefmt/states.hpp"

namespace mka::test::explicit_write_test {
namespace {

struct Good : Table<"goods"> {
  using Price = Column<Good, "price", std::int32_t>;
  using Stock = Column<Good, "stock", std::int32_t>;
};
struct Country : Table<"countries"> {
  using Tax = Column<Country, "tax", std::int32_t>;
};

using Edit = std::function<void(Migrator&)>;

constexpr Ref<Good> wool_row{0};
constexpr Ref<Good> tea_row{1};
constexpr Ref<Good> salt_row{2};

/// Wool starts with `wool_price`, and every other good with 700. Each country's tax starts at 12.
std::shared_ptr<const Rules> define_game(const std::vector<std::string>& goods,
                                         std::int32_t wool_price,
                                         const std::function<void(Game&)>& declare) {
  Game game("prices");
  game.table<Good::Price, Good::Stock>({.names = goods});
  game.table<Country::Tax>({.names = {"france"}});
  game.start("prices", [wool_price](Entities<Good> all_goods, WriteAny<Good::Price> price,
                                    WriteAny<Country::Tax> tax) {
    for (auto good : all_goods) price[good] = 700;
    price[wool_row] = wool_price;
    tax[Ref<Country>{0}] = 12;
  });
  if (declare) declare(game);
  return std::move(game).finish();
}

/// Loads a save that has only wool, at `saved_price`, in a release that adds tea and salt.
World load_with_migrations(const std::vector<Edit>& migrations, std::int32_t saved_price = 5) {
  const World old_world(define_game({"wool"}, saved_price, {}), 1);
  const auto release = define_game({"wool", "tea", "salt"}, 500, [&](Game& game) {
    for (const Edit& edit : migrations) game.migration("edit", edit);
  });
  return load_world(release, open_save(save_to_bytes(old_world))).world;
}

std::int32_t get_price(const World& world, Ref<Good> good) {
  return world.get<Read<Good::Price>>()[good];
}

template <class Handle>
void multiply_price(Migrator& save, Handle good, std::int32_t factor) {
  save.set<Good::Price>(good, save.get<Good::Price>(good) * factor);
}

void multiply_prices(Migrator& save) {
  for (const auto good : save.all<Good>()) multiply_price(save, good, 100);
}

void multiply_prices_except_tea(Migrator& save) {
  const auto tea = save.row<Good>("tea");
  for (const auto good : save.all<Good>()) {
    if (good != tea) multiply_price(save, good, 100);
  }
}

/// Expects `edit` to be rejected, and to give tea `expected_price` once it declares a start of 7.
void expect_declaration_to_resolve(const Edit& edit, std::int32_t expected_price) {
  expect_error(ErrorKind::game, "declare_start_values", [&] { load_with_migrations({edit}); });
  const World world = load_with_migrations({[&](Migrator& save) {
    save.declare_rows<Good>({"wool", "tea"});
    save.declare_start_values([&] { save.set<Good::Price>(save.row<Good>("tea"), 7); });
    edit(save);
  }});
  BOOST_TEST(get_price(world, tea_row) == expected_price);
}

/// Returns the maximum run count of any migration in one load of a release that adds
/// `new_good_count` goods, drops one, and has `migration_count` conversions.
std::size_t count_runs(std::size_t new_good_count, std::size_t migration_count) {
  std::vector<std::string> goods{"wool"};
  for (std::size_t index = 0; index < new_good_count; ++index)
    goods.push_back("good" + std::to_string(index));
  std::vector<std::size_t> run_counts(migration_count);
  const auto release = define_game(goods, 5, [&](Game& game) {
    game.drop_row("goods", "silk");
    game.replace_row("goods", "flax", "wool");
    for (std::size_t& run_count : run_counts) {
      game.migration("double", [&run_count](Migrator& save) {
        ++run_count;
        for (const auto good : save.all<Good>()) multiply_price(save, good, 2);
      });
    }
  });
  const World old_world(define_game({"wool", "silk"}, 5, {}), 1);
  const World world = load_world(release, open_save(save_to_bytes(old_world))).world;
  BOOST_TEST(get_price(world, wool_row) == 5 << migration_count);
  BOOST_TEST(get_price(world, Ref<Good>{1}) == 700);
  return std::ranges::max(run_counts);
}

BOOST_AUTO_TEST_SUITE(explicit_write)

BOOST_AUTO_TEST_CASE(a_constant_that_follows_a_conversion_is_preserved) {
  for (const std::int32_t price : {0, 700, 900}) {
    const World world = load_with_migrations({[price](Migrator& save) {
      const auto tea = save.row<Good>("tea");
      multiply_prices(save);
      save.set<Good::Price>(tea, price);
    }});
    BOOST_TEST(get_price(world, tea_row) == price);
  }
}

BOOST_AUTO_TEST_CASE(a_new_row_may_be_requested_and_set_after_a_conversion) {
  for (const std::int32_t price : {0, 700, 900}) {
    const Edit convert_and_set = [price](Migrator& save) {
      multiply_prices(save);
      save.set<Good::Price>(save.row<Good>("tea"), price);
    };
    const World world = load_with_migrations({convert_and_set});
    BOOST_TEST(get_price(world, wool_row) == 500);
    BOOST_TEST(get_price(world, tea_row) == price);
    BOOST_TEST(get_price(world, salt_row) == 700);
    BOOST_TEST(get_price(load_with_migrations({convert_and_set, multiply_prices}), tea_row) ==
               price * 100);
  }
}

BOOST_AUTO_TEST_CASE(an_update_beside_a_conversion_needs_the_start_value) {
  const auto double_tea = [](Migrator& save) { multiply_price(save, save.row<Good>("tea"), 2); };
  const auto join_edits = [](const Edit& first, const Edit& second) {
    return [=](Migrator& save) {
      save.row<Good>("tea");
      first(save);
      second(save);
    };
  };
  expect_declaration_to_resolve(join_edits(multiply_prices, double_tea), 1400);
  expect_declaration_to_resolve(join_edits(double_tea, multiply_prices), 1400);
  expect_declaration_to_resolve(join_edits(multiply_prices_except_tea, double_tea), 14);
}

BOOST_AUTO_TEST_CASE(a_loop_that_treats_a_new_row_differently_needs_the_start_value) {
  for (const std::int32_t tea_factor : {0, 3}) {
    expect_declaration_to_resolve(
        [tea_factor](Migrator& save) {
          const auto tea = save.row<Good>("tea");
          for (const auto good : save.all<Good>())
            multiply_price(save, good, good == tea ? tea_factor : 100);
        },
        7 * tea_factor);
  }
}

BOOST_AUTO_TEST_CASE(a_copy_of_another_start_value_needs_that_value) {
  expect_error(ErrorKind::game, "declare_start_values", [] {
    load_with_migrations({[](Migrator& save) {
      const auto tea = save.row<Good>("tea");
      const auto salt = save.row<Good>("salt");
      multiply_prices(save);
      save.set<Good::Price>(tea, save.get<Good::Price>(salt));
    }});
  });
}

BOOST_AUTO_TEST_CASE(a_loop_that_clears_nonzero_values_is_not_a_conversion) {
  expect_declaration_to_resolve(
      [](Migrator& save) {
        save.row<Good>("tea");
        for (const auto good : save.all<Good>()) {
          if (save.get<Good::Price>(good) != 0) save.set<Good::Price>(good, 0);
        }
      },
      0);
}

BOOST_AUTO_TEST_CASE(a_division_that_rounds_every_value_to_zero_is_a_conversion) {
  const Edit divide_prices = [](Migrator& save) {
    for (const auto good : save.all<Good>())
      save.set<Good::Price>(good, save.get<Good::Price>(good) / 1000);
  };
  BOOST_TEST(get_price(load_with_migrations({divide_prices}, 0), tea_row) == 700);
}

BOOST_AUTO_TEST_CASE(a_conversion_may_skip_a_row_that_an_earlier_migration_requested) {
  const World world = load_with_migrations(
      {[](Migrator& save) { save.row<Good>("tea"); }, multiply_prices_except_tea});
  BOOST_TEST(get_price(world, wool_row) == 500);
  BOOST_TEST(get_price(world, tea_row) == 700);
}

BOOST_AUTO_TEST_CASE(the_documented_tax_migration_converts_only_saved_countries) {
  Game game("prices");
  game.table<Good::Price, Good::Stock>({.names = {"wool"}});
  game.table<Country::Tax>({.names = {"france", "spain"}});
  game.start("taxes", [](Entities<Country> countries, WriteAny<Country::Tax> tax) {
    for (auto country : countries) tax[country] = 150;
  });
  game.migration("taxes are per mille", [](Migrator& save) {
    for (const auto country : save.all<Country>()) {
      save.set<Country::Tax>(country, save.get<Country::Tax>(country) * 10);
    }
  });
  const World old_world(define_game({"wool"}, 5, {}), 1);
  const World world =
      load_world(std::move(game).finish(), open_save(save_to_bytes(old_world))).world;
  BOOST_TEST(world.get<Read<Country::Tax>>()[Ref<Country>{0}] == 120);
  BOOST_TEST(world.get<Read<Country::Tax>>()[Ref<Country>{1}] == 150);
}

BOOST_AUTO_TEST_CASE(a_replaced_row_is_added_up_after_a_conversion) {
  const auto release = define_game({"wool", "tea"}, 500, [](Game& game) {
    game.replace_row("goods", "silk", "wool");
    game.migration("merge", [](Migrator& save) {
      multiply_prices(save);
      const auto wool = save.row<Good>("wool");
      const std::int32_t silk_price = save.get<Good::Price>(save.row<Good>("silk"));
      save.set<Good::Price>(wool, save.get<Good::Price>(wool) + silk_price);
    });
  });
  const World old_world(define_game({"wool", "silk"}, 5, {}), 1);
  const World world = load_world(release, open_save(save_to_bytes(old_world))).world;
  BOOST_TEST(get_price(world, wool_row) == 70'500);
  BOOST_TEST(get_price(world, tea_row) == 700);
}

BOOST_AUTO_TEST_CASE(the_run_count_is_independent_of_the_numbers_of_rows_and_migrations) {
  const std::size_t run_count = count_runs(2, 2);
  BOOST_TEST(count_runs(200, 2) == run_count);
  BOOST_TEST(count_runs(2, 10) == run_count);
}

BOOST_AUTO_TEST_CASE(a_row_order_that_matters_only_between_two_migrations_is_rejected) {
  const auto add_good_count = [](std::int32_t sign) {
    return [sign](Migrator& save) {
      const auto count = static_cast<std::int32_t>(save.all<Good>().size());
      const Ref<Country> france{0};
      save.set<Country::Tax>(france, save.get<Country::Tax>(france) + sign * count);
    };
  };
  expect_error(ErrorKind::incompatible, "declare_rows",
               [&] { load_with_migrations({add_good_count(1), add_good_count(-1)}); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::explicit_write_test
