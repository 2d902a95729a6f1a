// Which watched game receives `end_part`, and what remains of one that is destroyed.

#include <boost/test/unit_test.hpp>
#include <functional>
#include <memory>
#include <mka/detail/attach/part_wrapper.hpp>
#include <thread>
#include <utility>

#include "attach/games.hpp"

namespace mka::test::part_dispatcher_test {
namespace {

/// Returns a watched game that increments `*part_count` for each of its parts.
std::unique_ptr<AttachedSimulation> create_part_counter(const std::shared_ptr<int>& part_count) {
  AttachedBuilder builder("counter");
  builder.get_state_layout().columns.push_back(layout::make_scalar_column("part_count", Type::i32));
  auto simulation =
      AttachedSimulation::create_watched(*std::move(builder).finish(), part_count.get(), 0);
  set_part_wrapper(*simulation,
                   [part_count](const std::function<void()>& /*work*/) { ++*part_count; });
  simulation->enable_part_reporting(nullptr);
  return simulation;
}

BOOST_AUTO_TEST_SUITE(part_dispatcher)

BOOST_AUTO_TEST_CASE(destroyed_watches_do_not_accumulate) {
  const auto part_count = std::make_shared<int>(0);
  for (int index = 0; index < 100; ++index) {
    const auto simulation = create_part_counter(part_count);
    end_part("part");
  }
  BOOST_TEST(*part_count == 100);
  BOOST_TEST(part_count.use_count() <= 2);
}

BOOST_AUTO_TEST_CASE(a_part_of_a_watch_that_another_thread_replaced_is_ignored) {
  const auto part_count = std::make_shared<int>(0);
  auto simulation = create_part_counter(part_count);
  std::thread([&] {
    simulation.reset();
    simulation = create_part_counter(part_count);
  }).join();
  end_part("part");
  BOOST_TEST(*part_count == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::part_dispatcher_test
