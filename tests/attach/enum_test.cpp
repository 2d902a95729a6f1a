#include <array>
#include <boost/test/unit_test.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/replay/player.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/cell_texts.hpp>

#include "attach/games.hpp"

namespace mka::test::enum_test {
namespace {

enum Unscoped { north, south = 3 };
enum class Signed : std::int8_t { lowest = -128, none = -1, highest = 127 };
template <class A, class B>
struct Outer {
  enum class Inner : std::uint16_t { first = 1, last = 255, beyond };
};

// GCC knows the names of an enum in a template only once one of them is used.
static_assert(Outer<int, Unscoped>::Inner::first != Outer<int, Unscoped>::Inner::last);

enum class Ranges { debt = -300, none = -1, potion = 1'000, key, relic = 70'000 };
enum class WideFlags : std::uint64_t { low = 1, high = 1ULL << 40, top = 1ULL << 63 };
enum class Listed { first = 123'457, second };
constexpr auto list_enum_ranges(Listed /*tag*/) { return std::array{Listed::first}; }

enum class Good : std::uint8_t { grain, iron, salt };
enum class Inserted : std::uint8_t { fish, grain, salt, iron };
enum class Renamed : std::uint8_t { wheat, iron, salt, fish };
enum class Unclear : std::uint8_t { grain, iron, fish, sea_salt };
enum class Removed : std::uint8_t { grain, salt };

template <class Enum>
struct Market {
  std::vector<Enum> goods;
};

template <class Enum>
std::shared_ptr<const Definition> define_market(bool declares_rename = false) {
  return define_attached_game<Market<Enum>>([&](auto& game) {
    if (declares_rename) game.rename_value("grain", "wheat");
    game.state().value("goods", &Market<Enum>::goods);
    game.restorable();
  });
}

std::unique_ptr<Simulation> create_market(std::vector<Good> goods) {
  auto game = define_market<Good>()->create(1, {});
  state_of<Market<Good>>(*game).goods = std::move(goods);
  game->step();
  return game;
}

template <class Enum>
std::vector<Enum> load_goods(const Save& save, bool declares_rename = false) {
  return state_of<Market<Enum>>(*load_game(*define_market<Enum>(declares_rename), save).simulation)
      .goods;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(enums)

BOOST_AUTO_TEST_CASE(names_need_no_declaration) {
  BOOST_TEST((enum_names<Unscoped>() == EnumNames{{0, "north"}, {3, "south"}}));
  BOOST_TEST((enum_names<Signed>() == EnumNames{{-128, "lowest"}, {-1, "none"}, {127, "highest"}}));
  BOOST_TEST((enum_names<Outer<int, Unscoped>::Inner>() ==
              EnumNames{{1, "first"}, {255, "last"}, {256, "beyond"}}));
  BOOST_TEST(enum_names<std::byte>().empty());
}

BOOST_AUTO_TEST_CASE(names_are_found_far_from_zero) {
  const EnumNames ranges{
      {-300, "debt"}, {-1, "none"}, {1'000, "potion"}, {1'001, "key"}, {70'000, "relic"}};
  BOOST_TEST((enum_names<Ranges>() == ranges));
  const EnumNames flags{{INT64_MIN, "top"}, {1, "low"}, {std::int64_t{1} << 40, "high"}};
  BOOST_TEST((enum_names<WideFlags>() == flags));
  BOOST_TEST((enum_names<Listed>() == EnumNames{{123'457, "first"}, {123'458, "second"}}));
}

BOOST_AUTO_TEST_CASE(flags_are_formatted_and_parsed_by_name) {
  const EnumNames names = enum_names<WideFlags>();
  const std::int64_t low_and_top = INT64_MIN + 1;
  BOOST_TEST(format_enum_value(names, low_and_top).value() == "low|top");
  BOOST_TEST(parse_enum_value(names, "top | low").value() == low_and_top);
  BOOST_TEST(!format_enum_value(names, 3).has_value());
  BOOST_TEST(!is_valid_enum_value(names, 3));
  BOOST_TEST(!is_flag_set(enum_names<Inserted>()));
  BOOST_TEST(!is_valid_enum_value(enum_names<Good>(), 3));
}

BOOST_AUTO_TEST_CASE(a_save_shows_and_reads_values_by_name) {
  const Save save = write_memory_save(*create_market({}));
  BOOST_TEST(cell_text(save, {0, 0}, 1) == "iron");
  BOOST_TEST(cell_text(save, {0, 0}, 7) == "7");
  StringPool pool;
  BOOST_TEST(parse_cell_text(save.schema(), {0, 0}, "salt", pool).value() == 2U);
}

BOOST_AUTO_TEST_CASE(an_old_save_loads_enum_values_by_name) {
  const Save save = write_memory_save(*create_market({Good::grain, Good::iron, Good::salt}));
  BOOST_TEST(
      (load_goods<Inserted>(save) == std::vector{Inserted::grain, Inserted::iron, Inserted::salt}));
  BOOST_TEST((load_goods<Renamed>(save, true) ==
              std::vector{Renamed::wheat, Renamed::iron, Renamed::salt}));
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::incompatible, [&] { load_goods<Removed>(save); }),
               "is iron in row 1"));
  BOOST_TEST((load_goods<Removed>(write_memory_save(*create_market({Good::salt}))) ==
              std::vector{Removed::salt}));
}

BOOST_AUTO_TEST_CASE(an_insertion_is_not_treated_as_a_rename) {
  const Save save = write_memory_save(*create_market({Good::salt}));
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::incompatible, [&] { load_goods<Unclear>(save); }),
               "is salt in row 0"));
  BOOST_TEST(
      contains(catch_error_message(
                   ErrorKind::incompatible,
                   [&] { load_goods<Renamed>(write_memory_save(*create_market({Good::grain}))); }),
               "rename_value"));
  BOOST_TEST(contains(catch_error_message(ErrorKind::incompatible,
                                          [&] { define_market<Inserted>()->load(save, {}); }),
                      "has a different enum numbering in the state"));
}

BOOST_AUTO_TEST_CASE(a_diff_compares_values_by_name) {
  const Save save = write_memory_save(*create_market({Good::iron}));
  const auto migrated = load_game(*define_market<Inserted>(), save).simulation;
  BOOST_TEST(diff_states(save, *migrated).tables.empty());
  state_of<Market<Inserted>>(*migrated).goods = {Inserted::grain};  // The number that iron had.
  migrated->step();
  BOOST_TEST(diff_states(save, *migrated).tables.at(0).details.at(0).a == "iron");
}

BOOST_AUTO_TEST_CASE(a_diff_matches_keys_by_name) {
  const auto save_stock = []<class Enum>(Enum good) {
    using Stock = std::map<Enum, int>;
    struct Shop {
      Stock stock;
    };
    const auto game = define_attached_game<Shop>([](auto& shop) {
                        shop.state().value("stock", &Shop::stock);
                      })->create(1, {});
    state_of<Shop>(*game).stock[good] = 1;
    game->step();
    return write_memory_save(*game);
  };
  BOOST_TEST(diff_states(save_stock(Good::iron), save_stock(Inserted::iron)).tables.empty());
  BOOST_TEST(!diff_states(save_stock(Good::iron), save_stock(Inserted::grain)).tables.empty());
}

BOOST_AUTO_TEST_CASE(a_recording_is_incompatible_with_a_renumbered_enum) {
  MemorySink sink;
  const auto game = create_market({});
  Recorder(sink, *game).finish();
  const Recording recording(memory_source(sink.bytes));
  BOOST_TEST(find_incompatibilities(recording, *define_market<Renamed>(true)).empty());
  BOOST_TEST(!find_incompatibilities(recording, *define_market<Renamed>()).empty());
  BOOST_TEST(contains(find_incompatibilities(recording, *define_market<Inserted>()).at(0),
                      "numbered differently"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::enum_test
