// The code blocks of docs/commands.md.

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/game.hpp>
#include <mka/state/command_wire.hpp>
#include <span>
#include <string>
#include <vector>

namespace docs::commands {

struct Army : mka::Table<"armies", mka::dynamic> {};
struct Province : mka::Table<"provinces"> {};
using Path = mka::ListVar<Army, "path", mka::Ref<Province>>;
enum class Stance : std::uint8_t { defensive, aggressive };

struct March {
  std::vector<mka::Id<Army>> armies;
  std::vector<mka::Ref<Province>> path;
  std::string name;
  std::array<std::uint8_t, 12> sliders;
  Stance stance;
  bool forced;

  static constexpr auto record =
      mka::describe("march", "armies", "path", "name", "sliders", "stance", "forced");
};

bool handle_march(const March& march, mka::Entities<Army> armies, mka::WriteVar<Path> path) {
  if (march.name.size() > 40) return false;
  for (const auto army : march.armies) {
    if (armies.find(army)) path.assign(army, march.path);
  }
  return true;
}

void declare_commands(mka::Game& game) { game.command<handle_march>(); }

void issue_march(mka::World& world, const March& march, std::uint32_t player) {
  const std::vector commands{mka::make_command(*world.rules(), march, player)};
  world.step(commands);
}

void queue_commands(std::span<const mka::Command> commands);
void disconnect_player(std::uint32_t player, const mka::Error& error);

void transfer_commands(const mka::World& world, std::span<const mka::Command> commands,
                       std::uint32_t sender) {
  const mka::CommandWire wire(world.schema());
  const std::vector<std::byte> message = wire.encode(commands);

  try {
    queue_commands(wire.decode_from(sender, message));
  } catch (const mka::Error& error) {
    disconnect_player(sender, error);
  }
}

}  // namespace docs::commands
