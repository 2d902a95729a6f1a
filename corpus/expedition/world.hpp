#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// The state and rules of the game `expedition`, in plain structs that do not depend on MKA.
// Explorers walk a map, gather resources and carry them to their camps.

namespace expedition {

constexpr std::size_t map_height = 12;
constexpr std::size_t map_width = 20;
constexpr std::size_t max_waypoint_count = 6;
constexpr std::size_t resource_count = 3;

enum class Terrain : std::uint8_t { plain, forest, hills, swamp };
enum class Resource : std::int8_t { none = -1, food, wood, ore };
/// Bit flags.
enum class Condition : std::uint32_t { wet = 1, hungry = 256, famous = 1U << 31 };

struct Point {
  float x = 0;
  float y = 0;
};

struct Tile {
  Terrain terrain = Terrain::plain;
  std::uint16_t deposit = 0;
};

struct Profession {
  const char* name;
  float speed;  ///< In tiles per step.
  std::int32_t capacity;
};

inline constexpr std::array<Profession, 3> professions{
    {{"scout", 0.9F, 3}, {"porter", 0.4F, 12}, {"miner", 0.55F, 7}}};

struct Camp {
  Point position;
  std::array<std::int64_t, resource_count> stock{};  ///< Indexed by `Resource`.
  double morale = 1;
};

struct Resting {
  std::int32_t remaining_steps = 0;
};
struct Walking {
  Point destination;
};
struct Gathering {
  Resource resource = Resource::none;
};
using Activity = std::variant<Resting, Walking, Gathering>;

struct Explorer {
  std::uint32_t id = 0;
  std::string name;
  const Profession* profession = nullptr;
  Camp* camp = nullptr;
  Point position;
  Activity activity;
  std::vector<Point> waypoints;
  std::uint32_t conditions = 0;  ///< A combination of `Condition` flags.
  Resource cargo = Resource::none;
  std::int32_t cargo_amount = 0;
  std::optional<std::int32_t> contract_steps;  ///< Steps until a hired explorer leaves.
};

struct World {
  std::uint64_t random_state = 0;
  std::uint32_t next_explorer_id = 1;
  Tile tiles[map_height][map_width];
  std::map<std::string, Camp> camps;
  std::vector<Explorer> explorers;
};

struct Hire {
  std::string name;
  std::string camp;
  std::int32_t contract_steps = 0;
};

struct AddWaypoint {
  std::uint32_t explorer_id = 0;
  Point position;
};

bool is_on_map(Point point);

World create_world(std::uint64_t seed, std::uint32_t explorer_count);

/// Returns false if the camp is unknown or `contract_steps` is not positive.
bool hire_explorer(World& world, const Hire& command);
/// Returns false if the explorer is unknown or has `max_waypoint_count` waypoints, or if the
/// position is off the map.
bool add_waypoint(World& world, const AddWaypoint& command);

// A step calls these three, in this order.
void update_explorers(World& world);
void feed_explorers(World& world);
void regrow_deposits(World& world);

}  // namespace expedition
