// Lists against a model, rows that were just created, and indices that no routine takes.

#include <algorithm>
#include <deque>
#include <functional>
#include <mka/state/snapshot.hpp>
#include <random>

#include "libmka/small_games.hpp"

namespace mka::test::queues {
namespace {

struct Shop : Table<"shops"> {
  using Size = Column<Shop, "size", std::int32_t>;
};
struct Clerk : Table<"clerks", dynamic> {
  using Employer = Column<Clerk, "employer", Ref<Shop>>;
  using Wage = Column<Clerk, "wage", std::int16_t>;
};
using Queue = ListVar<Shop, "queue", std::int32_t>;
using Errands = ListVar<Clerk, "errands", Ref<Shop>>;
using Items = std::vector<std::int32_t>;

static_assert(std::is_same_v<ListVar<Shop, "staff", Clerk>::Value, Id<Clerk>>);
static_assert(std::is_same_v<ListVar<Shop, "days", Date>::Value, Date>);

struct Accessors {
  WriteVar<Queue> queue;
  WriteVar<Errands> errands;
  Create<Clerk::Employer> hire;
  Destroy<Clerk> dismiss;
  WriteById<Clerk::Wage> wage;
};
using Work = std::function<void(const Accessors&)>;

constexpr Ref<Shop> shop{1};

/// Returns a routine that calls the current value of `work`.
auto make_work_routine(const Work& work) {
  return [&work](WriteVar<Queue> queue, WriteVar<Errands> errands, Create<Clerk::Employer> hire,
                 Destroy<Clerk> dismiss, WriteById<Clerk::Wage> wage) {
    if (work) work({queue, errands, hire, dismiss, wage});
  };
}

/// Runs a callback for one step: in a hook, where writes are immediate, or in a system, where they
/// are deferred.
struct ShopFixture {
  void run_in_hook(Work work) {
    immediate = std::move(work);
    world.step();
    immediate = {};
  }
  void run_in_system(Work work) {
    deferred = std::move(work);
    world.step();
    deferred = {};
  }
  Items read_items() const {
    const auto range = world.get<ReadVar<Queue>>().items(shop);
    return {range.begin(), range.end()};
  }

  Work immediate;
  Work deferred;
  World world{build_rules([this](Game& game) {
                game.table<Shop::Size>({.rows = 3});
                game.table<Clerk::Employer, Clerk::Wage>();
                game.variables<Queue, Errands>();
                game.hook("at_once", Point::step_start, make_work_routine(immediate));
                game.system("deferred", Every::step, make_work_routine(deferred));
              }),
              1,
              {.threads = 1}};
};

/// Applies one random operation to both `queue` and `model`. `unique_value` is new to both.
void mutate_list_and_model(std::mt19937& random, const WriteVar<Queue>& queue,
                           std::deque<std::int32_t>& model, std::int32_t unique_value) {
  const auto choice = random() % 16;
  const std::size_t index = random() % (model.size() + 1);
  const auto iterator = model.begin() + static_cast<std::ptrdiff_t>(index);
  if (choice < 3) {
    queue.append(shop, unique_value);
    model.push_back(unique_value);
  } else if (choice < 5) {
    queue.prepend(shop, unique_value);
    model.push_front(unique_value);
  } else if (choice < 8) {
    queue.insert(shop, index, unique_value);
    model.insert(iterator, unique_value);
  } else if (choice < 11) {
    queue.pop_front(shop);
    if (!model.empty()) model.pop_front();
  } else if (choice < 13) {
    queue.pop_back(shop);
    if (!model.empty()) model.pop_back();
  } else if (iterator == model.end()) {
    return;
  } else if (choice == 13) {
    queue.set(shop, index, unique_value);
    *iterator = unique_value;
  } else {
    choice == 14 ? queue.erase(shop, index) : queue.remove(shop, *iterator);
    model.erase(iterator);
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(lists, ShopFixture)

BOOST_AUTO_TEST_CASE(a_list_matches_a_deque_model) {
  std::mt19937 random(1);
  std::deque<std::int32_t> model;
  std::int32_t unique_value = -100;
  run_in_hook([](const Accessors& accessors) {
    for (const std::uint32_t other : {0U, 2U}) accessors.queue.assign(Ref<Shop>{other}, {7, 8});
  });
  for (int step = 0; step < 300; ++step) {
    const Work work = [&](const Accessors& accessors) {
      for (int count = 0; count < 6; ++count)
        mutate_list_and_model(random, accessors.queue, model, ++unique_value);
      if (step % 25 != 0) return;
      model.assign(random() % 60, ++unique_value);
      for (std::int32_t& item : model) item = ++unique_value;
      accessors.queue.assign(shop, model);
    };
    step % 2 == 0 ? run_in_hook(work) : run_in_system(work);
    BOOST_TEST_REQUIRE(read_items() == Items(model.begin(), model.end()));
    const auto queue = world.get<ReadVar<Queue>>();
    BOOST_TEST_REQUIRE(queue.size(shop) == model.size());
    BOOST_TEST_REQUIRE(queue.get(shop, model.size()) == 0);
    BOOST_TEST_REQUIRE(
        (model.empty() ? !queue.front(shop) && !queue.back(shop)
                       : queue.front(shop) == model.front() && queue.back(shop) == model.back() &&
                             queue.get(shop, model.size() / 2) == model[model.size() / 2]));
    BOOST_TEST_REQUIRE(world.rows(world.schema().table_named("shops@queue")) == model.size() + 4);
    BOOST_TEST_REQUIRE(is_digest_consistent(world));
    BOOST_TEST_REQUIRE(!find_validation_error(world));
  }
}

BOOST_AUTO_TEST_CASE(iteration_visits_each_remaining_item_once) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    run_in_hook([&](const Accessors& accessors) {
      std::deque<std::int32_t> model{1, 2, 3, 4, 5, 6};
      std::int32_t unique_value = 100;
      accessors.queue.assign(shop, model);
      Items visited;
      for (const std::int32_t item : accessors.queue.items(shop)) {
        BOOST_TEST_REQUIRE(std::ranges::count(model, item) == 1);
        BOOST_TEST_REQUIRE(!std::ranges::contains(visited, item));
        visited.push_back(item);
        for (int count = 0; count < 3 && visited.size() < 30; ++count) {
          mutate_list_and_model(random, accessors.queue, model, ++unique_value);
        }
      }
      for (const std::int32_t item : model) {
        BOOST_TEST_REQUIRE((item > 100 || std::ranges::count(visited, item) == 1));
      }
    });
  }
}

BOOST_AUTO_TEST_CASE(iteration_continues_after_the_list_is_emptied_and_refilled) {
  Items visited;
  run_in_hook([&](const Accessors& accessors) {
    accessors.queue.assign(shop, {1, 2});
    for (const std::int32_t item : accessors.queue.items(shop)) {
      visited.push_back(item);
      accessors.queue.pop_front(shop);
      if (item >= 2 && item < 4) accessors.queue.append(shop, item + 1);
    }
  });
  BOOST_TEST(visited == (Items{1, 2, 3, 4}));
}

BOOST_AUTO_TEST_CASE(pop_front_moves_no_other_item) {
  run_in_hook([](const Accessors& accessors) { accessors.queue.assign(shop, {5, 6, 7, 8}); });
  run_in_system([](const Accessors& accessors) { accessors.queue.pop_front(shop); });
  using Cells = std::vector<std::uint64_t>;
  BOOST_TEST(read_column_cells(world, "shops@queue", "position") == (Cells{1, 2, 3}));
  run_in_hook([](const Accessors& accessors) {
    const auto is_even = [](std::int32_t item) { return item % 2 == 0; };
    accessors.queue.assign(shop, accessors.queue.items(shop) | std::views::filter(is_even));
  });
  BOOST_TEST(read_items() == (Items{6, 8}));
  BOOST_TEST(read_column_cells(world, "shops@queue", "position") == (Cells{0, 1}));
}

BOOST_AUTO_TEST_CASE(a_list_at_the_last_position_can_still_grow) {
  run_in_hook([](const Accessors& accessors) { accessors.queue.assign(shop, {5, 6}); });
  Snapshot state(world);
  const ColumnRef position = state.schema().column_named("shops@queue", "position");
  for (const std::size_t row : {0U, 1U}) state.set(position, row, 0xFFFF'FFFE + row);
  for (const std::size_t index : {1U, 2U}) {
    world = World(world.rules(), state, {.threads = 1});
    run_in_hook([&](const Accessors& accessors) { accessors.queue.insert(shop, index, 9); });
    BOOST_TEST(read_items() == (index == 1 ? Items{5, 9, 6} : Items{5, 6, 9}));
    BOOST_TEST(!find_validation_error(world));
  }
}

BOOST_AUTO_TEST_CASE(a_bad_index_or_reference_stops_the_step) {
  const auto catch_step_error = [](const Work& work) {
    return catch_error_message(ErrorKind::game, [&] { ShopFixture().run_in_system(work); });
  };
  BOOST_TEST(contains(
      catch_step_error([](const Accessors& accessors) { accessors.queue.set(shop, 0, 1); }),
      "shops@queue: index 0 is out of range for a list of size 0"));
  BOOST_TEST(contains(
      catch_step_error([](const Accessors& accessors) { accessors.queue.insert(shop, 1, 1); }),
      "index 1"));
  BOOST_TEST(
      contains(catch_step_error([](const Accessors& accessors) { accessors.queue.erase(shop, 0); }),
               "index 0"));
  BOOST_TEST(contains(catch_step_error([](const Accessors& accessors) {
                        accessors.errands.append(accessors.hire(shop), {3});
                      }),
                      "was set to row 3"));
}

BOOST_AUTO_TEST_CASE(a_list_that_is_moved_for_a_dead_owner_is_still_dropped) {
  run_in_hook([](const Accessors& accessors) {
    const auto dead = Id<Clerk>::from_raw(make_id(5, 1));
    accessors.errands.append(dead, shop);
    accessors.errands.prepend(dead, shop);
  });
  BOOST_TEST(world.rows(world.schema().table_named("clerks@errands")) == 0U);
}

BOOST_AUTO_TEST_CASE(a_pending_row_can_be_written) {
  std::vector<Id<Clerk>> ids;
  run_in_hook([&](const Accessors& accessors) {
    for (int count = 0; count < 100; ++count) ids.push_back(accessors.hire(shop));
    BOOST_TEST(accessors.wage.set(ids[99], -5));
    BOOST_TEST((accessors.wage.get(ids[99]) == -5));
    accessors.dismiss(ids[0]);
  });
  run_in_system([&](const Accessors& accessors) {
    const Id<Clerk> reused_id = accessors.hire(shop);
    BOOST_TEST(get_id_slot(reused_id.raw()) == get_id_slot(ids[0].raw()));
    BOOST_TEST(!accessors.wage.set(ids[0], 1));
    BOOST_TEST(!accessors.wage.get({}));
    BOOST_TEST((accessors.wage.get(reused_id) == 0));
    BOOST_TEST(accessors.wage.set(reused_id, 7));
    BOOST_TEST(accessors.wage.set(ids[1], 8));
    ids[0] = reused_id;
  });
  const auto wage = [&](std::size_t index) {
    return world.get<Read<Clerk::Wage>>()[*world.get<Entities<Clerk>>().find(ids[index])];
  };
  BOOST_TEST(wage(0) == 7);
  BOOST_TEST(wage(1) == 8);
  BOOST_TEST(wage(2) == 0);
  BOOST_TEST(wage(99) == -5);
  BOOST_TEST(is_digest_consistent(world));
}

BOOST_AUTO_TEST_CASE(an_index_that_no_routine_declares_is_built_and_maintained) {
  Id<Clerk> first;
  run_in_hook([&](const Accessors& accessors) {
    first = accessors.hire(shop);
    accessors.hire({2});
    accessors.hire(shop);
  });
  const auto count_staff = [&] { return world.get<Index<Clerk::Employer>>()[shop].count(); };
  const std::uint64_t fingerprint = world.fingerprint();
  BOOST_TEST(count_staff() == 2U);
  BOOST_TEST(world.fingerprint() == fingerprint);
  run_in_hook([&](const Accessors& accessors) { accessors.dismiss(first); });
  BOOST_TEST(count_staff() == 1U);
  run_in_hook([&](const Accessors& accessors) { accessors.hire(shop); });
  BOOST_TEST(count_staff() == 2U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::queues
