// The input of the compile-time benchmark: 40 routines in one file, one of them a pathfinder.

#include <queue>
#include <unordered_map>
#include <vector>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "realm/dynasties.cpp"
#include "realm/economy.cpp"
#include "realm/warfare.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace realm {
namespace {

/// Returns the first province on the shortest path between `from` and `to` (Dijkstra's algorithm).
Ref<Province> find_first_hop(ReadLinks<Border> borders, Ref<Province> from, Ref<Province> to) {
  using Reached = std::pair<int, Ref<Province>>;
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> queue;
  std::unordered_map<std::size_t, int> days_to{{to.row, 0}};
  Ref<Province> hop = from;
  for (queue.emplace(0, to); !queue.empty() && queue.top().second != from;) {
    const auto [days, province] = queue.top();
    queue.pop();
    for (const auto [next, crossing] : borders.from(province)) {
      const auto [known, is_new] = days_to.try_emplace(next.row, days + crossing);
      if (!is_new && known->second <= days + crossing) continue;
      known->second = days + crossing;
      if (next == from) hop = province;
      queue.emplace(days + crossing, next);
    }
  }
  return hop;
}

void route_armies_home(Rows<Army> armies, ReadLinks<Border> borders, Read<Army::At> location,
                       Write<Army::Goal> goal) {
  for (auto army : armies) goal[army] = find_first_hop(borders, location[army], Ref<Province>());
}

}  // namespace

void define_pathfinder(Game& game) { game.system<route_armies_home>("head_home", Every::week); }

}  // namespace realm
