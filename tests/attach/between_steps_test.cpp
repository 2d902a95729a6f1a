// A value that the game writes to its own structs between two steps is part of its state at once.

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <future>
#include <memory>
#include <mka/attach.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/save/autosave.hpp>
#include <mka/save/load_game.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/watch.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "temporary_directory.hpp"

namespace mka::test::between_steps_test {
namespace {

struct Shop {
  std::int32_t gold = 0;
  std::string owner = "Ada";
  std::vector<std::int32_t> stock = {1, 2};
  std::int32_t price = 0;
  mutable int price_read_count = 0;
  bool rejects_next_price = false;
};

void describe(Describe<Shop>& state) {
  state.field("gold", &Shop::gold).field("owner", &Shop::owner).field("stock", &Shop::stock);
  state.field(
      "price",
      [](const Shop& shop) {
        ++shop.price_read_count;
        return shop.price;
      },
      [](Shop& shop, std::int32_t price) {
        if (std::exchange(shop.rejects_next_price, false)) throw std::runtime_error("rejected");
        shop.price = price;
      });
}

std::shared_ptr<const Definition> define_shop() {
  Attach<Shop> builder("shop");
  builder.start([](std::uint64_t /*seed*/) { return Shop(); });
  builder.step([](Shop& shop) { ++shop.gold; });
  builder.restorable();
  return std::move(builder).finish();
}

struct ShopFixture {
  ShopFixture() { simulation->step(); }

  void write_between_steps() const {
    shop.gold = 500;
    shop.owner = "Grace";
    shop.stock.push_back(3);
  }

  void expect_written_values(const StateView& state) const {
    const auto loaded = definition->load(state, {.threads = 1});
    const Shop& result = state_of<Shop>(*loaded);
    BOOST_TEST(result.gold == 500);
    BOOST_TEST(result.owner == "Grace");
    BOOST_TEST(result.stock.size() == 3U);
  }

  std::shared_ptr<const Definition> definition = define_shop();
  std::unique_ptr<Simulation> simulation = definition->create(1, {.threads = 1});
  Shop& shop = state_of<Shop>(*simulation);
  TemporaryDirectory directory;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(between_steps, ShopFixture)

BOOST_AUTO_TEST_CASE(a_save_includes_an_external_write) {
  write_between_steps();
  write_save(*simulation, directory.get_path("shop.mks"), simulation->workers());
  expect_written_values(Save(directory.get_path("shop.mks")));
}

BOOST_AUTO_TEST_CASE(an_autosave_includes_an_external_write) {
  write_between_steps();
  Autosaver autosaver({.folder = directory.get_path("shop.mks").parent_path()});
  BOOST_REQUIRE(autosaver.start(*simulation, simulation->workers()));
  expect_written_values(Save(autosaver.finish().value()));
}

BOOST_AUTO_TEST_CASE(a_watched_games_save_includes_an_external_write) {
  Watch watch("shop", shop, {.record = directory.get_path("shop.mkr")});
  watch.tick();
  write_between_steps();
  watch.save(directory.get_path("shop.mks"));
  expect_written_values(Save(directory.get_path("shop.mks")));
}

BOOST_AUTO_TEST_CASE(a_rewind_restores_an_external_write) {
  Rewinder rewinder(*simulation);
  write_between_steps();
  rewinder.keep();
  simulation->step();
  rewinder.rewind_to(1);
  expect_written_values(*simulation);
}

BOOST_AUTO_TEST_CASE(another_simulation_restores_an_external_write) {
  write_between_steps();
  const auto other = definition->create(1, {.threads = 1});
  other->restore(*simulation);
  expect_written_values(*other);
}

BOOST_AUTO_TEST_CASE(a_failed_restore_retains_an_external_write) {
  const auto initial_state = simulation->keep();
  write_between_steps();
  shop.price = 7;
  shop.rejects_next_price = true;
  BOOST_CHECK_THROW(simulation->restore(*initial_state), Error);
  expect_written_values(*simulation);
}

BOOST_AUTO_TEST_CASE(an_external_write_changes_the_fingerprint) {
  const std::uint64_t initial_fingerprint = simulation->fingerprint();
  ++shop.gold;
  BOOST_TEST(simulation->fingerprint() != initial_fingerprint);
  --shop.gold;
  BOOST_TEST(simulation->fingerprint() == initial_fingerprint);
}

BOOST_AUTO_TEST_CASE(two_threads_can_save_concurrently) {
  write_between_steps();
  const auto save_state = [&] {
    MemorySink sink;
    Workers workers(1);
    return write_save(*simulation, sink, workers).digest.fingerprint;
  };
  auto other_save = std::async(std::launch::async, save_state);
  const std::uint64_t fingerprint = save_state();
  BOOST_TEST(other_save.get() == fingerprint);
  BOOST_TEST(simulation->fingerprint() == fingerprint);
}

BOOST_AUTO_TEST_CASE(a_step_reads_the_structs_once) {
  shop.price_read_count = 0;
  simulation->step();
  BOOST_TEST(shop.price_read_count == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::between_steps_test
