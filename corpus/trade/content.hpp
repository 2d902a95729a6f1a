#pragma once

#include <cstdint>
#include <mka/fixed.hpp>
#include <mka/game.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace trade {

enum class Terrain : std::uint8_t { plains, coast, woods, hills };

/// The contents of the data files. They are not state, so a changed price applies to old saves too.
struct Content {
  struct Good {
    mka::Fixed price = {};
    mka::Fixed demand = {};  ///< Per day and 1,000 people.
  };
  struct Province {
    Terrain terrain = {};
    std::int32_t people = 0;
    std::uint32_t produces = 0;
    std::vector<std::uint32_t> roads = {};
  };

  std::vector<std::string> good_names = {};
  std::vector<Good> goods = {};
  std::vector<std::string> province_names = {};
  std::vector<Province> provinces = {};
};

/// Reads the files that the settings name, or else the built-in files of `release`, and declares
/// their hashes to `game`. Throws `mka::Error` if a file is invalid.
Content load_content(mka::DefinitionBuilder& game, std::int64_t release);

/// Returns the embedded contents of data/`name`, or an empty string if there is no such file.
std::string_view get_built_in_file(std::string_view name);

}  // namespace trade
