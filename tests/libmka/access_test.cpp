// Iterating over rows, lists, maps and links, and following references.

#include <algorithm>
#include <iterator>
#include <random>
#include <ranges>
#include <vector>

#include "libmka/small_games.hpp"

namespace access_test {

using namespace mka;
using namespace mka::test;

namespace {

struct Port : Table<"ports"> {
  using Depth = Column<Port, "depth", std::int32_t>;
  using Next = Column<Port, "next", Ref<Port>>;
};
struct Ship : Table<"ships", dynamic> {
  using Home = Column<Ship, "home", Ref<Port>, group_key>;
};
using Route = ListVar<Port, "route", Port>;
using Tolls = MapVar<Port, "tolls", std::uint32_t, std::int64_t>;
using Lanes = Relation<"lanes", Port, Port, std::int32_t>;

struct Visit {
  Ref<Port> port;
  static constexpr auto record = describe("visit", "port");
};

using Numbers = std::vector<std::uint32_t>;
constexpr std::uint32_t port_count = 8;
constexpr Ref<Port> first_port{0};

static_assert(std::ranges::random_access_range<Rows<Port>>);
static_assert(std::ranges::random_access_range<Entities<Port>>);
static_assert(std::ranges::forward_range<decltype(std::declval<Index<Ship::Home>>()[{}])>);

/// The ports have the depths 0, 3, 6, 1, 4, 7, 2 and 5.
template <class Add>
World create_harbour_world(const Add& add) {
  return {build_rules([&](Game& game) {
            game.table<Port::Depth, Port::Next>({.rows = port_count});
            game.table<Ship::Home>();
            game.variables<Route, Tolls>();
            game.relations<Lanes>();
            game.start("dredge", [](Entities<Port> ports, WriteAny<Port::Depth> depth) {
              for (auto port : ports) depth[port] = static_cast<std::int32_t>(port.index() * 3 % 8);
            });
            add(game);
          }),
          1};
}

template <class Add>
std::string catch_step_error(const Add& add) {
  World world = create_harbour_world(add);
  return catch_error_message(ErrorKind::game, [&] { world.step(); });
}

/// Iterates over a random list while removing random items from it and from another port's list.
/// Each item must be the first that is neither visited nor removed.
void iterate_and_remove(unsigned seed, WriteVar<Route> route) {
  std::mt19937 rng(seed);
  const auto pick_port = [&] { return Ref<Port>{static_cast<std::uint32_t>(rng() % port_count)}; };
  constexpr Ref<Port> other{1};
  route.erase(first_port);
  std::vector<Id<Port>> unvisited;
  for (unsigned count = 0; count < seed * 7; ++count) {
    route.append(first_port, unvisited.emplace_back(pick_port()));
    route.append(other, pick_port());
  }
  for (const Id<Port> item : route.items(first_port)) {
    BOOST_REQUIRE(!unvisited.empty());
    BOOST_REQUIRE(item == unvisited.front());
    unvisited.erase(unvisited.begin());
    route.remove(other, pick_port());
    if (rng() % (1 + seed) > 1) continue;
    const Id<Port> removed = rng() % 2 == 0 ? item : pick_port();
    route.remove(first_port, removed);
    std::erase(unvisited, removed);
  }
  BOOST_TEST(unvisited.empty());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(accessors)

BOOST_AUTO_TEST_CASE(rows_work_with_the_standard_algorithms) {
  const World world = create_harbour_world([](Game&) {});
  const auto ports = world.get<Entities<Port>>();
  const auto depth = world.get<Read<Port::Depth>>();
  const auto get_depth = [&](Row<Port> port) { return depth[port]; };
  BOOST_TEST(std::find_if(ports.begin(), ports.end(), [&](auto port) {
               return depth[port] == 4;
             })->index() == 4U);
  BOOST_TEST(std::ranges::max_element(ports, {}, get_depth)->index() == 5U);
  std::vector rows(ports.begin(), ports.end());
  std::ranges::sort(rows, {}, get_depth);
  BOOST_TEST(rows.at(1).index() == 3U);
  BOOST_TEST((*std::make_reverse_iterator(ports.end())).index() == 7U);
}

BOOST_AUTO_TEST_CASE(indices_groups_lists_and_links_work_with_the_standard_algorithms) {
  const World world = create_harbour_world([](Game& game) {
    game.query("find", [](Index<Ship::Home>) {});
    game.start("launch",
               [](Create<Ship::Home> create, WriteVar<Route> route, WriteLinks<Lanes> lanes) {
                 for (const std::uint32_t port : {2U, 6U, 2U, 1U}) {
                   create({port});
                   route.append(first_port, Ref<Port>{port});
                   lanes.link(first_port, Ref<Port>{port}, static_cast<std::int32_t>(port % 4));
                 }
               });
  });
  const auto ships = world.get<Index<Ship::Home>>()[Ref<Port>{2}];
  BOOST_TEST(std::vector(ships.begin(), ships.end()).size() == 2U);
  BOOST_TEST(std::ranges::max_element(world.get<Groups<Ship::Home>>()[Ref<Port>{2}])->index() ==
             2U);
  BOOST_TEST(std::ranges::max_element(world.get<ReadVar<Route>>().items(first_port))->ref().row ==
             6U);
  const auto lanes = world.get<ReadLinks<Lanes>>().from(first_port);
  BOOST_TEST(std::find_if(lanes.begin(), lanes.end(), [](auto lane) { return lane.second == 2; })
                 ->first.ref()
                 .row == 2U);
}

BOOST_AUTO_TEST_CASE(a_null_id_has_no_reference) {
  BOOST_CHECK_THROW(Id<Port>().ref(), std::domain_error);
}

BOOST_AUTO_TEST_CASE(list_iteration_visits_each_remaining_item_once_during_removals) {
  create_harbour_world([](Game& game) {
    game.start("walk", [](WriteVar<Route> route) {
      for (unsigned seed = 0; seed < 40; ++seed) iterate_and_remove(seed, route);
    });
  });
}

BOOST_AUTO_TEST_CASE(map_and_link_iteration_visits_each_remaining_item_once_during_removals) {
  Numbers keys;
  Numbers ends;
  create_harbour_world([&](Game& game) {
    game.start("walk", [&](WriteVar<Tolls> tolls, WriteLinks<Lanes> lanes) {
      for (std::uint32_t key = 0; key < 1'000; ++key) tolls.set(first_port, key, 1);
      for (const auto [key, toll] : tolls.entries(first_port)) {
        keys.push_back(key);
        for (std::uint32_t removed = key; removed < key + 300; ++removed)
          tolls.erase(first_port, removed);
      }
      for (std::uint32_t port = 0; port < port_count; ++port)
        lanes.link(Ref<Port>{port}, first_port);
      for (const auto [from, value] : lanes.to(first_port)) {
        ends.push_back(from.ref().row);
        lanes.unlink(from, first_port);
        lanes.unlink(Ref<Port>{from.ref().row + 2}, first_port);
      }
    });
  });
  BOOST_TEST(keys == (Numbers{0, 300, 600, 900}), boost::test_tools::per_element());
  BOOST_TEST(ends == (Numbers{0, 1, 4, 5}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_stored_reference_out_of_range_stops_the_step_before_the_next_stage) {
  bool was_followed = false;
  const auto follow = [&](Rows<Port>, Read<Port::Next>) { was_followed = true; };
  const std::string expected_message =
      "in step 1, ports.next at row 0 was set to row 8, which ports doesn't have";
  BOOST_TEST(contains(catch_step_error([&](Game& game) {
                        game.system("stray", Every::day,
                                    [](Rows<Port> ports, Write<Port::Next> next) {
                                      for (auto port : ports) next[port] = {port_count};
                                    });
                        game.system("follow", Every::day, follow);
                      }),
                      expected_message));
  BOOST_TEST(contains(catch_step_error([&](Game& game) {
                        game.hook("stray", Point::step_start, [](WriteAny<Port::Next> next) {
                          next[first_port] = {port_count};
                        });
                        game.system("follow", Every::day, follow);
                      }),
                      expected_message));
  BOOST_TEST(!was_followed);
}

BOOST_AUTO_TEST_CASE(an_out_of_range_reference_in_a_new_row_fails_the_step) {
  BOOST_TEST(contains(catch_step_error([](Game& game) {
                        game.hook("launch", Point::step_start,
                                  [](Create<Ship::Home> create) { create({port_count}); });
                        game.system("idle", Every::day, [] {});
                      }),
                      "ships.home at row 0 was set to row 8"));
}

BOOST_AUTO_TEST_CASE(an_out_of_range_reference_is_never_dereferenced) {
  static constexpr Ref<Port> invalid_port{4'000'000'000};
  const std::string expected_message =
      "failed in step 1: ports.depth: row 4000000000 is out of range";
  BOOST_TEST(contains(catch_step_error([](Game& game) {
                        game.system("read", Every::day, [](Rows<Port>, Read<Port::Depth> depth) {
                          (void)depth[invalid_port];
                        });
                      }),
                      expected_message));
  BOOST_TEST(contains(
      catch_step_error([](Game& game) {
        game.system("send", Every::day, [](Send<Visit> send) { send(invalid_port); });
        game.message([](Visit visit, WriteAny<Port::Depth> depth) { depth[visit.port] = 1; });
      }),
      expected_message));
  const World world = create_harbour_world([](Game&) {});
  BOOST_CHECK_THROW(world.get<Read<Port::Depth>>()[Ref<Port>{port_count}], std::out_of_range);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace access_test
