// A load that skips releases either equals loading each release in turn, or is rejected.

#include <functional>
#include <mka/game.hpp>
#include <string>
#include <vector>

#include "savefmt/release_history.hpp"
#include "savefmt/states.hpp"

namespace mka::test::chained_migration_test {
namespace {

struct Good : Table<"goods"> {
  using Price = Column<Good, "price", std::int32_t>;
  using Stock = Column<Good, "stock", std::int32_t>;
};

struct Market : Table<"markets"> {
  using Sells = Column<Market, "sells", Ref<Good>>;
  using Funds = Column<Market, "funds", std::int32_t>;
};
using Demand = NumberVar<Good, "demand", std::int32_t>;

constexpr Ref<Market> market{0};

using Edit = std::function<void(Migrator&)>;

void convert_to_cents(Migrator& save) {
  for (const auto good : save.all<Good>()) {
    save.set<Good::Price>(good, save.get<Good::Price>(good) * 100);
  }
}

/// Release 2 adds tea, and release 3 stores prices in cents. A good starts with a price of 5.
struct TeaReleases {
  std::shared_ptr<const Rules> define_release(int release) const {
    Game game("tea");
    std::vector<std::string> names{"wool", "tea"};
    names.resize(release == 1 ? 1 : 2);
    game.table<Good::Price, Good::Stock>({.names = names});
    game.table<Market::Funds>({.rows = 1});
    game.start("prices", [release](Entities<Good> goods, WriteAny<Good::Price> price,
                                   WriteAny<Market::Funds> funds) {
      for (auto good : goods) price[good] = release == 3 ? 500 : 5;
      funds[market] = 100;
    });
    if (release >= 2 && add_tea) game.migration("tea", add_tea);
    if (release >= 3) game.migration("cents", use_cents);
    return std::move(game).finish();
  }

  World load_into_release(const StateView& state, int release) const {
    return load_world(define_release(release), open_save(save_to_bytes(state))).world;
  }

  void expect_tea_price(std::int32_t expected) const {
    const World first(define_release(1), 1);
    const World direct = load_into_release(first, 3);
    BOOST_TEST(direct.get<Read<Good::Price>>()[Ref<Good>{1}] == expected);
    BOOST_TEST(direct.fingerprint() ==
               load_into_release(load_into_release(first, 2), 3).fingerprint());
  }

  void expect_rejection(std::string_view message) const {
    expect_error(ErrorKind::game, message,
                 [&] { load_into_release(World(define_release(1), 1), 3); });
  }

  /// Expects `use_cents` to be rejected until it declares the rows and then tea's start price, and
  /// to give the result of loading each release afterwards.
  void expect_declarations_to_resolve() {
    const Edit edit = use_cents;
    add_tea = {};
    expect_error(ErrorKind::incompatible, "declare_rows",
                 [&] { load_into_release(World(define_release(1), 1), 3); });
    const World stepwise = load_into_release(load_into_release(World(define_release(1), 1), 2), 3);
    use_cents = [&](Migrator& save) {
      save.declare_rows<Good>({"wool", "tea"});
      edit(save);
    };
    expect_rejection("declare_start_values");
    use_cents = [&](Migrator& save) {
      save.declare_rows<Good>({"wool", "tea"});
      save.declare_start_values([&] { save.set<Good::Price>(save.row<Good>("tea"), 5); });
      edit(save);
    };
    BOOST_TEST(load_into_release(World(define_release(1), 1), 3).fingerprint() ==
               stepwise.fingerprint());
  }

  Edit add_tea = [](Migrator& save) { save.row<Good>("tea"); };
  Edit use_cents = convert_to_cents;
};

/// A game whose market sells the first of its goods, which alone has a demand.
std::shared_ptr<const Rules> define_market_game(const std::vector<std::string>& goods,
                                                const std::function<void(Game&)>& declare = {}) {
  Game game("market");
  game.table<Good::Stock>({.names = goods});
  game.table<Market::Sells, Market::Funds>({.rows = 1});
  game.variables<Demand>();
  game.start("demand", [](WriteVar<Demand> demand) { demand.set(Ref<Good>{0}, 9); });
  if (declare) declare(game);
  return std::move(game).finish();
}

World load_release(const std::shared_ptr<const Rules>& release, const StateView& state) {
  return load_world(release, open_save(save_to_bytes(state))).world;
}

Snapshot migrate_state(const StateView& state, const Definition& release) {
  return Snapshot(
      *load_game(release, open_save(save_to_bytes(state)), {.world = {.threads = 1}}).simulation);
}

Snapshot migrate_stepwise(Snapshot state, const ReleaseHistory& history, std::size_t first) {
  for (std::size_t release = first + 1; release < history.releases.size(); ++release) {
    state = migrate_state(state, *history.releases[release]);
  }
  return state;
}

BOOST_FIXTURE_TEST_SUITE(chained_migration, TeaReleases)

BOOST_AUTO_TEST_CASE(a_start_value_is_not_converted_again) {
  expect_tea_price(500);
  add_tea = [](Migrator&) {};
  expect_tea_price(500);
  add_tea = {};
  expect_tea_price(500);
}

BOOST_AUTO_TEST_CASE(a_conversion_may_follow_the_request_for_a_new_row) {
  use_cents = [](Migrator& save) {
    const auto tea = save.row<Good>("tea");
    convert_to_cents(save);
    save.set<Good::Stock>(tea, 3);
  };
  expect_tea_price(500);
}

BOOST_AUTO_TEST_CASE(an_assigned_value_is_converted) {
  add_tea = [](Migrator& save) {
    const auto tea = save.row<Good>("tea");
    save.set<Good::Price>(tea, save.get<Good::Price>(save.row<Good>("wool")) + 2);
  };
  expect_tea_price(700);
}

BOOST_AUTO_TEST_CASE(a_loop_may_read_assigned_and_start_values_before_it_converts_them) {
  add_tea = [](Migrator& save) { save.set<Good::Stock>(save.row<Good>("tea"), 4); };
  use_cents = [](Migrator& save) {
    for (const auto good : save.all<Good>()) {
      const std::int32_t price = save.get<Good::Price>(good);
      const std::int32_t stock = save.get<Good::Stock>(good);
      save.set<Good::Price>(good, price * 100);
      save.set<Good::Stock>(good, stock * 10);
    }
  };
  expect_tea_price(500);
}

BOOST_AUTO_TEST_CASE(raw_access_follows_the_same_rules) {
  use_cents = [](Migrator& save) {
    Snapshot& state = save.snapshot();
    const ColumnRef price = state.schema().column_named("goods", "price");
    for (std::size_t row = 0; row < state.rows(price.table); ++row) {
      state.set(price, row, state.get(price, row) * 100);
    }
  };
  expect_tea_price(500);
  add_tea = [](Migrator& save) {
    const auto tea = save.row<Good>("tea");
    save.snapshot().set(save.snapshot().schema().column_named("goods", "price"), tea.row, 7);
  };
  expect_tea_price(700);
  add_tea = {};
  use_cents = [convert = use_cents](Migrator& save) {
    save.row<Good>("tea");
    convert(save);
  };
  expect_rejection("declare_start_values");
}

BOOST_AUTO_TEST_CASE(a_start_value_in_the_wrong_units_is_rejected_until_it_is_assigned) {
  const Edit raise_price = [](Migrator& save) {
    const auto tea = save.row<Good>("tea");
    save.set<Good::Price>(tea, save.get<Good::Price>(tea) + 1);
  };
  add_tea = raise_price;
  expect_rejection("declare_start_values");
  add_tea = [&](Migrator& save) {
    save.set<Good::Price>(save.row<Good>("tea"), 5);
    raise_price(save);
  };
  expect_tea_price(600);
}

BOOST_AUTO_TEST_CASE(a_later_update_of_one_start_value_is_rejected) {
  use_cents = [](Migrator& save) {
    const auto tea = save.row<Good>("tea");
    save.set<Good::Price>(tea, save.get<Good::Price>(tea) * 100);
  };
  expect_rejection("may already include this migration's change");
  add_tea = {};
  expect_rejection("may already include this migration's change");
}

BOOST_AUTO_TEST_CASE(a_conversion_may_share_its_migration_with_other_writes) {
  use_cents = [](Migrator& save) {
    save.set<Market::Funds>(market, save.get<Market::Funds>(market) * 100);
    convert_to_cents(save);
    save.set<Market::Funds>(market, save.get<Market::Funds>(market) + 1);
  };
  expect_tea_price(500);
}

BOOST_AUTO_TEST_CASE(a_loop_that_converts_and_sums_needs_the_start_value) {
  use_cents = [](Migrator& save) {
    std::int32_t total = 0;
    for (const auto good : save.all<Good>()) {
      total += save.get<Good::Price>(good);
      save.set<Good::Price>(good, save.get<Good::Price>(good) * 100);
    }
    save.set<Market::Funds>(market, total);
  };
  expect_rejection("declare_start_values");
  expect_declarations_to_resolve();
}

BOOST_AUTO_TEST_CASE(a_loop_that_converts_by_a_saved_rate_needs_the_start_value) {
  use_cents = [](Migrator& save) {
    const std::int32_t rate = save.get<Market::Funds>(market) / 2;
    for (const auto good : save.all<Good>()) {
      save.set<Good::Price>(good, save.get<Good::Price>(good) * rate);
    }
  };
  expect_rejection("declare_start_values");
  expect_declarations_to_resolve();
}

BOOST_AUTO_TEST_CASE(a_loop_that_adds_a_constant_needs_the_start_value) {
  use_cents = [](Migrator& save) {
    for (const auto good : save.all<Good>()) {
      save.set<Good::Price>(good, save.get<Good::Price>(good) + 10);
    }
  };
  expect_rejection("declare_start_values");
  expect_declarations_to_resolve();
}

BOOST_AUTO_TEST_CASE(a_loop_that_converts_and_assigns_needs_the_start_value) {
  use_cents = [](Migrator& save) {
    for (const auto good : save.all<Good>()) {
      save.set<Good::Price>(good, save.get<Good::Price>(good) * 100);
      save.set<Good::Stock>(good, 10);
    }
  };
  expect_rejection("declare_start_values");
  expect_declarations_to_resolve();
}

BOOST_AUTO_TEST_CASE(declared_start_values_do_not_overwrite_saved_values) {
  use_cents = [](Migrator& save) {
    save.declare_start_values([&] {
      for (const char* name : {"wool", "tea"}) save.set<Good::Price>(save.row<Good>(name), 8);
    });
    convert_to_cents(save);
  };
  const World direct = load_into_release(World(define_release(1), 1), 3);
  BOOST_TEST(direct.get<Read<Good::Price>>()[Ref<Good>{0}] == 500);
  BOOST_TEST(direct.get<Read<Good::Price>>()[Ref<Good>{1}] == 800);
}

BOOST_AUTO_TEST_CASE(a_loop_over_undated_rows_is_rejected_until_they_are_declared) {
  const World first(define_market_game({"wool"}), 1);
  const auto define_last = [](const std::vector<std::string>& declared_rows) {
    return define_market_game({"wool", "tea", "salt"}, [=](Game& game) {
      game.migration("restock", [=](Migrator& save) {
        if (!declared_rows.empty()) save.declare_rows<Good>(declared_rows);
        for (const auto good : save.all<Good>()) save.set<Good::Stock>(good, 10);
      });
    });
  };
  expect_error(ErrorKind::incompatible, "(restock) depends on whether goods already had tea, salt",
               [&] { load_release(define_last({}), first); });
  const World direct = load_release(define_last({"wool", "tea"}), first);
  BOOST_TEST(direct.get<Read<Good::Stock>>()[Ref<Good>{1}] == 10);
  BOOST_TEST(direct.get<Read<Good::Stock>>()[Ref<Good>{2}] == 0);
  expect_error(ErrorKind::game, "goods has no row 'tae'",
               [&] { load_release(define_last({"wool", "tae"}), first); });
}

BOOST_AUTO_TEST_CASE(an_undated_replacement_is_rejected_until_the_rows_are_declared) {
  const World first(define_market_game({"silk", "wool"}), 1);
  const auto load_funds = [&](const std::vector<std::string>& declared_rows) {
    const auto last = define_market_game({"wool"}, [=](Game& game) {
      game.replace_row("goods", "silk", "wool");
      game.migration("subsidize wool", [=](Migrator& save) {
        if (!declared_rows.empty()) save.declare_rows<Good>(declared_rows);
        const bool sells_wool = save.get<Market::Sells>(market) == save.row<Good>("wool");
        save.set<Market::Funds>(market, sells_wool ? 7 : 1);
      });
    });
    return load_release(last, first).get<Read<Market::Funds>>()[market];
  };
  expect_error(ErrorKind::incompatible, "whether goods had already lost silk",
               [&] { load_funds({}); });
  BOOST_TEST(load_funds({"wool"}) == 7);
  BOOST_TEST(load_funds({"silk", "wool"}) == 1);
}

BOOST_AUTO_TEST_CASE(declared_rows_cannot_omit_a_row_that_is_in_use_or_follow_a_loop) {
  const World first(define_market_game({"silk", "wool"}), 1);
  const auto load_with_migrations = [&](const Edit& edit) {
    load_release(define_market_game({"wool"}, [&](Game& game) { game.migration("edit", edit); }),
                 first);
  };
  expect_error(ErrorKind::game, "declare_rows for goods omits silk", [&] {
    load_with_migrations([](Migrator& save) { save.declare_rows<Good>({"wool"}); });
  });
  expect_error(ErrorKind::game, "before any other access", [&] {
    load_with_migrations([](Migrator& save) {
      save.all<Good>();
      save.declare_rows<Good>({"silk", "wool"});
    });
  });
}

BOOST_AUTO_TEST_CASE(a_variable_passes_to_a_replacement_that_is_new) {
  const World first(define_market_game({"silk", "wool"}), 1);
  const auto last = define_market_game({"wool", "satin"}, [](Game& game) {
    game.replace_row("goods", "silk", "satin");
    game.migration("merge", [](Migrator& save) {
      save.set<Good::Stock>(save.row<Good>("satin"), save.get<Good::Stock>(save.row<Good>("silk")));
    });
  });
  const World direct = load_release(last, first);
  BOOST_TEST(direct.rows(direct.schema().table_named("goods@demand")) == 1U);
}

BOOST_AUTO_TEST_CASE(a_removed_row_s_start_value_in_a_new_variable_must_be_declared) {
  Game first("market");
  first.table<Good::Stock>({.names = {"silk", "wool"}});
  const World old_world(std::move(first).finish(), 1);
  const auto last = define_market_game({"wool", "satin"}, [](Game& game) {
    game.replace_row("goods", "silk", "satin");
    game.migration("merge", [](Migrator& save) {
      const auto satin = save.row<Good>("satin");
      save.set<Demand>(satin, save.get<Demand>(satin) + save.get<Demand>(save.row<Good>("silk")));
    });
  });
  expect_error(ErrorKind::game, "declare_start_values", [&] { load_release(last, old_world); });
}

BOOST_AUTO_TEST_CASE(a_loop_that_reads_a_new_column_needs_its_start_values) {
  Game first("tea");
  first.table<Good::Stock>({.names = {"wool"}});
  const World old_world(std::move(first).finish(), 1);
  const auto load_price = [&](bool is_declared) {
    Game last("tea");
    last.table<Good::Price, Good::Stock>({.names = {"wool"}});
    last.start("prices", [](WriteAny<Good::Price> price) { price[Ref<Good>{0}] = 5; });
    last.migration("tax", [=](Migrator& save) {
      if (is_declared) save.declare_start_values([&] { save.set<Good::Price>(Ref<Good>{0}, 5); });
      for (const auto good : save.all<Good>()) {
        save.set<Good::Price>(good, save.get<Good::Price>(good) + 1);
      }
    });
    return load_release(std::move(last).finish(), old_world).get<Read<Good::Price>>()[Ref<Good>{0}];
  };
  expect_error(ErrorKind::incompatible, "declare_start_values", [&] { load_price(false); });
  BOOST_TEST(load_price(true) == 6);
}

BOOST_AUTO_TEST_CASE(skipping_generated_releases_equals_loading_each) {
  constexpr std::size_t release_count = 6;
  std::size_t load_count = 0;
  std::size_t rejection_count = 0;
  for (std::uint32_t seed = 1; seed <= 100; ++seed) {
    const ReleaseHistory history = generate_release_history(seed, release_count);
    for (std::size_t first = 0; first < 3; ++first, ++load_count) {
      BOOST_TEST_CONTEXT("seed " << seed << ", from release " << first << history.description) {
        const Snapshot state = make_modified_state(*history.releases[first]);
        const Snapshot stepwise = migrate_stepwise(state, history, first);
        try {
          const Snapshot direct = migrate_state(state, *history.releases.back());
          BOOST_TEST(compute_state_fingerprint(direct) == compute_state_fingerprint(stepwise));
        } catch (const Error& error) {
          ++rejection_count;
          BOOST_TEST(first < history.first_complete_release, error.what());
          BOOST_TEST(error.cause().contains("start value"), error.what());
        }
      }
    }
  }
  BOOST_TEST(rejection_count < load_count / 5);
}

BOOST_AUTO_TEST_CASE(generated_loops_are_exact_or_name_the_declarations_that_make_them_exact) {
  constexpr std::size_t release_count = 5;
  constexpr std::uint32_t seed_count = 150;
  std::size_t rejection_count = 0;
  for (std::uint32_t seed = 1; seed <= seed_count; ++seed) {
    const auto undeclared = generate_release_history(seed, release_count, {true, false});
    const auto declared = generate_release_history(seed, release_count, {true, true});
    BOOST_TEST_CONTEXT("seed " << seed << declared.description) {
      const Snapshot state = make_modified_state(*declared.releases[0]);
      const std::uint64_t expected =
          compute_state_fingerprint(migrate_stepwise(state, declared, 0));
      BOOST_TEST(compute_state_fingerprint(migrate_state(state, *declared.releases.back())) ==
                 expected);
      try {
        BOOST_TEST(compute_state_fingerprint(migrate_state(state, *undeclared.releases.back())) ==
                   expected);
      } catch (const Error& error) {
        ++rejection_count;
        BOOST_TEST(std::string(error.what()).contains("declare_"), error.what());
      }
    }
  }
  BOOST_TEST(rejection_count > seed_count / 10);
  BOOST_TEST(rejection_count < seed_count * 2 / 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::chained_migration_test
