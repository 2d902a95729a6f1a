// Faults from data that batches share. The data is atomic, so ThreadSanitizer reports nothing.

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

constexpr std::size_t batch_rows = 64;
using Scratch = std::array<std::atomic<std::int32_t>, batch_rows>;

void define_routes(Game& game, bool is_faulty) {
  const auto shared = std::make_shared<Scratch>();
  game.system("routes", {Every::day, batch_rows},
              [is_faulty, shared](Rows<Town> towns, Read<Town::People> people,
                                  Write<Town::Distance> distance) {
                // The bug: all worker threads share one buffer.
                Scratch local_costs{};
                Scratch& costs = is_faulty ? *shared : local_costs;
                for (auto town : towns) costs[town.index() % batch_rows] = people[town] % 97;
                // Widens the race window to that of a real path search.
                if (is_faulty) std::this_thread::sleep_for(std::chrono::microseconds(100));
                for (auto town : towns) distance[town] = costs[town.index() % batch_rows] + 3;
              });
}

void define_index(Game& game, bool is_faulty) {
  const auto running = std::make_shared<std::atomic<double>>();
  game.system(
      "weigh", {Every::week, batch_rows},
      [is_faulty, running](Rows<Town> towns, Read<Town::Grain> grain, Write<Town::Weight> weight) {
        for (auto town : towns) {
          weight[town] = grain[town] / 7.3;
          // The bug: floats round differently when the batches come in another order.
          for (double seen = 0;
               is_faulty && !running->compare_exchange_weak(seen, seen + weight[town]);) {
          }
        }
      });
  game.system(
      "price_index", Every::week,
      [is_faulty, running](Towns towns, Read<Town::Weight> weight, WriteAny<Market::Index> index) {
        double total = 0;
        for (auto town : towns) total += weight[town];
        index[Ref<Market>{}] = is_faulty ? running->exchange(0) : total;
      });
}

}  // namespace

void define_race_faults(Game& game, std::string_view fault) {
  define_routes(game, fault == "shared_scratch");
  define_index(game, fault == "float_order");
}

}  // namespace faults
