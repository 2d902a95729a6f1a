// An array that changes between subscripted columns and a table keeps its elements.

#include <array>
#include <boost/test/unit_test.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "attach/releases.hpp"

namespace mka::test::array_layout_test {
namespace {

// `Long` has `clay` in front, so each index of `Short` is one higher in it.
enum class Short : std::uint8_t { a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p };
enum class Long : std::uint8_t { clay, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p };

using ShortStock = std::array<std::int32_t, 16>;
using LongStock = std::array<std::int32_t, 17>;

/// Its members have the names that otherwise stand for an element itself.
struct Depot {
  std::int32_t value = 7;
  std::vector<std::int32_t> items = {};
  std::multiset<std::int32_t> due_ticks = {};
};
void describe(Describe<Depot>& depot) {
  depot.field("value", &Depot::value).field("items", &Depot::items);
  depot.field("due_ticks", &Depot::due_ticks);
}

template <std::size_t row_count, std::size_t column_count>
struct Grid {
  std::int32_t cells[row_count][column_count];
};

template <class Value, class... Enums>
void describe_grid(Attach<Holder<Value>>& game) {
  game.state().field("cells", [](Holder<Value>& holder) -> auto& { return holder.value.cells; });
  game.state().template name_indices<Enums...>("cells");
}

/// Returns a game whose one member is an array of `Pointer` that `Enum` indexes. Its elements own
/// the numbers from 0.
template <class Pointer, std::size_t length, class Enum>
std::shared_ptr<const Definition> define_owners() {
  using Owners = Holder<std::array<Pointer, length>>;
  return define_attached_game<Owners>([](Attach<Owners>& game) {
    game.start([](std::uint64_t /*seed*/) {
      Owners owners;
      for (std::size_t index = 0; index < length; ++index)
        owners.value[index] = std::make_unique<std::int32_t>(static_cast<std::int32_t>(index));
      return owners;
    });
    describe_indexed<std::array<Pointer, length>, Enum>(game);
    game.drop_row("value", "clay");
    game.restorable();
  });
}

template <class Pointer>
void expect_owners_survive_resize() {
  const auto short_game = define_owners<Pointer, 16, Short>();
  const auto long_game = define_owners<Pointer, 17, Long>();
  const auto grown =
      load_game(*long_game, write_memory_save(*short_game->create(1, {}))).simulation;
  BOOST_TEST((*state_of<Holder<std::array<Pointer, 17>>>(*grown).value[5] == 4));
  const auto shrunk =
      load_game(*short_game, write_memory_save(*long_game->create(1, {}))).simulation;
  BOOST_TEST((*state_of<Holder<std::array<Pointer, 16>>>(*shrunk).value[5] == 6));
}

template <class Pointer>
void expect_null_owner_needs_fields() {
  using Before = Holder<std::array<Pointer, 16>>;
  using After = Holder<std::array<Pointer, 17>>;
  const auto game = define_owners<Pointer, 16, Short>()->create(1, {});
  state_of<Before>(*game).value[2].reset();
  game->step();
  const Save save = write_memory_save(*game);
  const std::string message = catch_error_message(
      ErrorKind::incompatible, [&] { load_game(*define_owners<Pointer, 17, Long>(), save); });
  BOOST_TEST(contains(message, "value has null elements"), message);
  BOOST_TEST(contains(message, "a field for each element"), message);

  const auto release = define_attached_game<After>([](Attach<After>& described) {
    for (std::size_t index = 0; index < 17; ++index) {
      described.state().field("value[" + std::to_string(index) + "]",
                              [index](After& holder) -> auto& { return holder.value[index]; });
    }
    described.state().template name_indices<Long>("value");
    described.restorable();
  });
  const auto loaded = load_game(*release, save).simulation;
  BOOST_TEST((state_of<After>(*loaded).value[3] == nullptr));
  BOOST_TEST(*state_of<After>(*loaded).value[5] == 4);
}

template <std::size_t length>
struct Labels {
  char cells[length][4];
};

/// It has no `describe` function.
struct Tile {
  std::int32_t height = 0;
};

template <class Tiles>
void describe_tiles(Attach<Holder<Tiles>>& game) {
  game.state().table("tiles", &Holder<Tiles>::value).field("height", &Tile::height);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(array_layouts)

BOOST_AUTO_TEST_CASE(a_named_array_grows_into_a_table) {
  const Save save = save_value<ShortStock>({10, 0, 30}, describe_indexed<ShortStock, Short>);
  BOOST_TEST(load_value<LongStock>(save, describe_indexed<LongStock, Long>, {9, 9, 9}) ==
             (LongStock{9, 10, 0, 30}));
}

BOOST_AUTO_TEST_CASE(a_named_array_shrinks_into_columns) {
  const Save save = save_value<LongStock>({0, 10, 0, 30}, describe_indexed<LongStock, Long>);
  BOOST_TEST(load_value<ShortStock>(save, describe_indexed<ShortStock, Short>, {9, 9}) ==
             (ShortStock{10, 0, 30}));
}

BOOST_AUTO_TEST_CASE(either_declaration_drops_an_element_in_either_layout) {
  const Save save = save_value<LongStock>({5, 10}, describe_indexed<LongStock, Long>);
  BOOST_TEST(contains(get_load_error<ShortStock>(save, describe_indexed<ShortStock, Short>),
                      "world.value[clay]"));
  const auto drop_row = [](auto& game) {
    describe_indexed<ShortStock, Short>(game);
    game.drop_row("value", "clay");
  };
  BOOST_TEST(load_value<ShortStock>(save, drop_row) == ShortStock{10});
  const auto drop_column = [](auto& game) {
    describe_indexed<LongStock, Short>(game);
    game.drop_column("world", "value[clay]");
  };
  BOOST_TEST(load_value<LongStock>(save, drop_column) == LongStock{10});
}

BOOST_AUTO_TEST_CASE(an_unnamed_array_grows_into_a_table_by_a_declaration) {
  const Save save = save_value<ShortStock>({10, 20});
  BOOST_TEST(contains(get_load_error<LongStock>(save), R"(declare_appended("world", "value"))"));
  const auto declare_appended = [](auto& game) {
    describe_value(game);
    game.declare_appended("world", "value");
  };
  LongStock expected{10, 20};
  expected.back() = 9;
  BOOST_TEST(load_value<LongStock>(save, declare_appended, expected) == expected);
  const auto declare_names = [](auto& game) {
    describe_indexed<LongStock, Long>(game);
    game.declare_former_names("world", "value", {"b", "a"});
  };
  BOOST_TEST(load_value<LongStock>(save, declare_names) == (LongStock{0, 20, 10}));
}

BOOST_AUTO_TEST_CASE(a_table_without_stored_dimensions_shrinks_by_its_former_names) {
  const Save save = save_value(std::vector<std::int32_t>{10, 20, 0});
  BOOST_TEST(contains(get_load_error<ShortStock>(save, describe_indexed<ShortStock, Short>),
                      R"(declare_former_names("world", "value")"));
  const auto declare = [](auto& game) {
    describe_indexed<ShortStock, Short>(game);
    game.declare_former_names("world", "value", {"b", "a", "clay"});
  };
  BOOST_TEST(load_value<ShortStock>(save, declare) == (ShortStock{20, 10}));
}

BOOST_AUTO_TEST_CASE(converted_elements_retain_their_members_and_lists) {
  using Before = std::array<Depot, 16>;
  using After = std::array<Depot, 17>;
  Before depots;
  depots[1] = {3, {4, 5}, {6, 6}};
  After grown = load_value<After>(save_value<Before>(depots, describe_indexed<Before, Short>),
                                  describe_indexed<After, Long>);
  BOOST_TEST(grown[0].value == 7);
  BOOST_TEST(grown[2].value == 3);
  grown[0].value = 0;
  const Before shrunk = load_value<Before>(save_value<After>(grown, describe_indexed<After, Long>),
                                           describe_indexed<Before, Short>);
  BOOST_TEST(shrunk[1].value == 3);
  BOOST_TEST(shrunk[1].items == depots[1].items);
  BOOST_TEST((shrunk[1].due_ticks == depots[1].due_ticks));
}

BOOST_AUTO_TEST_CASE(both_dimensions_of_a_built_in_array_cross_the_limit) {
  using Small = Grid<16, 16>;
  using Large = Grid<17, 17>;
  Small small{};
  small.cells[1][2] = 5;
  const Large large =
      load_value<Large>(save_value<Small>(small, describe_grid<Small, Short, Short>),
                        describe_grid<Large, Long, Long>);
  BOOST_TEST(large.cells[2][3] == 5);
  const Small shrunk = load_value<Small>(save_value<Large>(large, describe_grid<Large, Long, Long>),
                                         describe_grid<Small, Short, Short>);
  BOOST_TEST(shrunk.cells[1][2] == 5);
}

BOOST_AUTO_TEST_CASE(one_dimension_grows_while_the_other_shrinks) {
  using Wide = std::array<LongStock, 16>;
  using Tall = std::array<ShortStock, 17>;
  Wide wide{};
  wide[1][3] = 5;
  const Tall tall = load_value<Tall>(save_value<Wide>(wide, describe_indexed<Wide, Short, Long>),
                                     describe_indexed<Tall, Long, Short>);
  BOOST_TEST(tall[2][2] == 5);
  BOOST_TEST((load_value<Wide>(save_value<Tall>(tall, describe_indexed<Tall, Long, Short>),
                               describe_indexed<Wide, Short, Long>) == wide));
}

BOOST_AUTO_TEST_CASE(an_array_of_owners_retains_its_objects) {
  expect_owners_survive_resize<std::unique_ptr<std::int32_t>>();
  expect_owners_survive_resize<std::shared_ptr<std::int32_t>>();
}

BOOST_AUTO_TEST_CASE(an_array_with_a_null_owner_grows_once_it_is_described_by_element) {
  expect_null_owner_needs_fields<std::unique_ptr<std::int32_t>>();
  expect_null_owner_needs_fields<std::shared_ptr<std::int32_t>>();
}

BOOST_AUTO_TEST_CASE(an_array_of_char_arrays_retains_every_byte) {
  const std::string expected("a\0\xFF\0", 4);
  Labels<16> labels{};
  expected.copy(labels.cells[1], 4);
  const auto declare_short = describe_grid<Labels<16>, Short>;
  const auto declare_long = describe_grid<Labels<17>, Long>;
  const auto grown =
      load_value<Labels<17>>(save_value<Labels<16>>(labels, declare_short), declare_long);
  BOOST_TEST(std::string(grown.cells[2], 4) == expected);
  const auto shrunk =
      load_value<Labels<16>>(save_value<Labels<17>>(grown, declare_long), declare_short);
  BOOST_TEST(std::string(shrunk.cells[1], 4) == expected);
}

BOOST_AUTO_TEST_CASE(the_arrays_in_a_map_retain_their_keys) {
  using Before = std::map<std::string, ShortStock>;
  using After = std::map<std::string, LongStock>;
  const auto declare = [](auto& game) {
    describe_value(game);
    game.declare_appended("value", "items");
  };
  const Save save = save_value<Before>({{"north", {1, 2}}, {"south", {3}}});
  BOOST_TEST((load_value<After>(save, declare) == After{{"north", {1, 2}}, {"south", {3}}}));
}

BOOST_AUTO_TEST_CASE(a_member_that_is_renamed_as_its_array_grows_retains_its_value) {
  const Save save = save_value<ShortStock>({10}, [](auto& game) {
    for (std::size_t index = 0; index < 16; ++index) {
      game.state().field(
          "tiles[" + std::to_string(index) + "].level",
          [index](Holder<ShortStock>& holder) -> auto& { return holder.value[index]; });
    }
  });
  using Tiles = std::array<Tile, 17>;
  const auto declare = [](auto& game) {
    describe_tiles(game);
    game.declare_appended("world", "tiles");
    game.rename_column("tiles", "level", "height");
  };
  BOOST_TEST(load_value<Tiles>(save, declare)[0].height == 10);
}

BOOST_AUTO_TEST_CASE(a_migration_sees_an_array_in_its_current_layout) {
  const auto declare = [](auto& game) {
    describe_indexed<LongStock, Long>(game);
    game.migration("stock is in grams", [](AttachedMigrator& save) {
      save.convert_column<int>("value", "value", [](int kilograms) { return kilograms * 1'000; });
    });
  };
  const Save save = save_value<ShortStock>({2}, describe_indexed<ShortStock, Short>);
  BOOST_TEST(load_value<LongStock>(save, declare) == (LongStock{0, 2'000}));
}

BOOST_AUTO_TEST_CASE(former_names_of_element_values_apply_to_a_table) {
  const auto declare = [](auto& game) {
    describe_value(game);
    game.state().template name_values<Long>("value");
    game.declare_former_names("world", "value[]", {"clay", "b"});
  };
  BOOST_TEST(load_value<LongStock>(save_value<LongStock>({1}), declare) == LongStock{2});
}

BOOST_AUTO_TEST_CASE(nested_standard_arrays_are_a_table_with_dimensions) {
  using Tiles = std::array<std::array<Tile, 3>, 2>;
  Tiles tiles;
  tiles[1][2].height = 5;
  const Save save = save_value<Tiles>(tiles, describe_tiles<Tiles>);
  const std::size_t table = save.schema().table_named("tiles");
  BOOST_TEST((save.schema().tables[table].dimensions == std::vector<Dimension>{{2}, {3}}));
  BOOST_TEST(read_cell(save, {table, 0}, 5) == 5U);
  BOOST_TEST(load_value<Tiles>(save, describe_tiles<Tiles>)[1][2].height == 5);
}

BOOST_AUTO_TEST_CASE(a_sequence_of_standard_arrays_is_rebuilt) {
  using Tiles = std::deque<std::array<Tile, 3>>;
  Tiles tiles(2);
  tiles[1][2].height = 5;
  const Save save = save_value<Tiles>(tiles, describe_tiles<Tiles>);
  BOOST_TEST(load_value<Tiles>(save, describe_tiles<Tiles>).at(1)[2].height == 5);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::array_layout_test
