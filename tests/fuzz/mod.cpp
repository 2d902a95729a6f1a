// A mod for `realm`: its manifest, a zero byte, and its module. Any mod that loads must run a step.

#include <algorithm>
#include <cstdlib>
#include <mka/world.hpp>

#include "fuzz.hpp"
#include "games.hpp"

void mka::fuzz::test_input(std::span<const std::byte> input) {
  setenv("MKA_MOD_ROUTE", "interpret", 1);  // The C is still written, but not compiled.
  const auto split =
      static_cast<std::size_t>(std::ranges::find(input, std::byte{}) - input.begin());
  const auto module = input.subspan(std::min(split + 1, input.size()));
  write_scratch_file("famine.wasm", module);
  write_scratch_file("tolls.wat", module);
  const std::filesystem::path directory =
      write_scratch_file("mod.json", input.first(split)).parent_path();

  World world(Catalog{corpus::list_games(), {directory}, nullptr}.create(
                  "realm", {{"size", "2"}, {"step", "month"}}),
              1, {.threads = 1});
  world.step();
  require(!find_validation_error(world), "a mod left an invalid state");
  require(world.fingerprint() == compute_digest(world, world.workers()).fingerprint,
          "a mod's write is missing from the fingerprint");
}
