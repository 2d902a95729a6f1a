// Faults from results that vary between standard libraries and file systems.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

void define_standings(Game& game, bool is_faulty) {
  game.system(
      "standings", Every::week,
      [is_faulty](Towns towns, Read<Town::People> people, WriteAny<Town::Standing> standing) {
        std::vector<Ref<Town>> ranking;
        for (auto town : towns) ranking.push_back(town.ref());
        const auto get_size = [&](Ref<Town> town) { return people[town] / 1'000; };
        if (is_faulty) {
          // The bug: the order of equal elements is unspecified.
          std::sort(ranking.begin(), ranking.end(),
                    [&](Ref<Town> a, Ref<Town> b) { return get_size(a) < get_size(b); });
        } else {
          sort_by(ranking, get_size);
        }
        std::int32_t position = 0;
        for (const Ref<Town> town : ranking) standing[town] = ++position;
      });
}

/// The bug, with a hash map: each town's relief depends on the iteration order.
template <class Map>
void share_relief(Towns towns, Read<Town::Grain> grain, WriteAny<Town::Relief> relief) {
  Map hungry;
  for (auto town : towns) {
    if (grain[town] < 1'000) hungry[town.ref().row] = grain[town];
  }
  std::int32_t remaining = 1'000;
  for (const auto& entry : hungry) relief[Ref<Town>{entry.first}] = remaining--;
}

void define_harvest(Game& game, bool is_faulty) {
  game.system(
      "harvest", Every::week,
      [is_faulty](Towns towns, Now now, Random<"harvest"> rng, WriteAny<Town::Harvest> harvest) {
        // The bug: the generator is the same everywhere, and the distribution is not.
        std::mt19937 generator(static_cast<std::uint32_t>(now.seed + now.step));
        std::uniform_int_distribution<std::int32_t> yield(0, 99);
        for (auto town : towns) {
          harvest[town] =
              is_faulty ? yield(generator) : static_cast<std::int32_t>(rng.between(town, 0, 99));
        }
      });
}

/// Writes one file for each of `goods`, and returns their names in directory listing order.
std::vector<std::string> list_in_directory_order(const std::vector<std::string>& goods) {
  namespace fs = std::filesystem;
  fs::path directory;
  do {
    directory = fs::temp_directory_path() / ("mka-goods-" + std::to_string(std::random_device()()));
  } while (!fs::create_directory(directory));
  for (const std::string& name : goods) std::ofstream(directory / name) << name;
  std::vector<std::string> found;
  for (const auto& entry : fs::directory_iterator(directory))
    found.push_back(entry.path().filename().string());
  fs::remove_all(directory);
  return found;
}

void define_staples(Game& game, bool is_faulty) {
  std::vector<std::string> goods{"amber", "barley", "cloth", "dye",  "eels",
                                 "furs",  "glass",  "honey", "iron", "jet"};
  // The bug: goods are numbered in directory listing order.
  if (is_faulty) goods = list_in_directory_order(goods);
  game.system("staples", Every::week, [goods](Towns towns, WriteAny<Town::Staple> staple) {
    for (auto town : towns) staple[town] = goods.at(town.index() % goods.size()).front() - 'a';
  });
}

}  // namespace

void define_library_faults(Game& game, std::string_view fault) {
  define_standings(game, fault == "sort_ties");
  if (fault == "hash_order") {
    game.system<share_relief<std::unordered_map<std::uint32_t, std::int32_t>>>("relief",
                                                                               Every::week);
  } else {
    game.system<share_relief<std::map<std::uint32_t, std::int32_t>>>("relief", Every::week);
  }
  define_harvest(game, fault == "distribution");
  define_staples(game, fault == "folder_order");
}

}  // namespace faults
