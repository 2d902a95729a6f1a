#include <cstdio>
#include <format>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/internal/names.hpp>

namespace mka {

void print_warning(const std::string& text) {
  // `std::print` would throw if standard error is closed or its disk is full.
  const std::string line = "warning: " + text + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

std::string format_original_program_hint(const Identity& stored) {
  return std::format("Use the program that wrote it ({})", stored.build);
}

std::shared_ptr<const Definition> Catalog::define(std::string_view game,
                                                  const Settings& settings) const {
  if (const auto entry = find_index_by_name(games, game)) {
    return games[*entry].define.define({*this, std::string(game), settings});
  }
  throw Error(ErrorKind::usage, std::format("there is no game '{}'", game),
              "The games are: " + format_name_list(games));
}

std::shared_ptr<const Definition> Catalog::define(const Identity& stored) const {
  if (const auto entry = find_index_by_name(games, stored.game)) {
    return games[*entry].define.define({*this, stored.game, stored.settings, &stored});
  }
  throw Error(ErrorKind::incompatible,
              std::format("it needs the game '{}', and this program has: {}", stored.game,
                          format_name_list(games)),
              {format_original_program_hint(stored), Advice::use_original_program});
}

std::vector<FoundMod> Catalog::find_mods(const std::filesystem::path& directory) const {
  for (const GameEntry& game : games) {
    if (game.define.find_mods != nullptr) return game.define.find_mods(directory);
  }
  return {};
}

}  // namespace mka
