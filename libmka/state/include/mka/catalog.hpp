#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <mka/definition.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

class Game;
struct Catalog;
struct Rules;

/// A mod found in a directory, which may or may not load.
struct FoundMod {
  std::filesystem::path directory;
  std::vector<std::filesystem::path> files;  ///< Its manifest and modules.
  std::string name = {};                     ///< Empty if its manifest can't be read.
  std::string game = {};                     ///< Empty if its manifest names no game.
  bool cosmetic = false;
};

/// The arguments with which a catalog requests a game's definition.
struct GameRequest {
  const Catalog& catalog;
  std::string name;
  Settings settings;
  const Identity* stored = nullptr;  ///< Null for a new game.
};

/// A factory for a game's definition. Construct it from the `define` function of a game on MKA's
/// engine, or with `mka::attach` for a game that has its own.
struct GameSource {
  GameSource() = default;
  template <std::convertible_to<void (*)(Game&)> Define>
  GameSource(Define function) : GameSource(make_engine_source(function)) {}

  std::function<std::shared_ptr<const Definition>(const GameRequest&)> define;
  /// Null for a game without mod support.
  std::vector<FoundMod> (*find_mods)(const std::filesystem::path& directory) = nullptr;

 private:
  /// Defined in the engine library, so only a program that has such a game links the engine.
  static GameSource make_engine_source(void (*function)(Game&));
};

struct GameEntry {
  std::string name;
  std::string summary;
  GameSource define = {};
};

void print_warning(const std::string& text);

/// A program's games, and the directories that it searches for mods.
struct Catalog {
  std::vector<GameEntry> games;
  std::vector<std::filesystem::path> mod_folders = {};
  /// Receives warnings: that a mod compiles slowly and, once per process, that one is interpreted.
  std::function<void(const std::string&)> warn = print_warning;
  /// Called several times a second while a mod compiles: the elapsed time and the timeout, in ms.
  ProgressCallback on_progress = {};

  /// Returns the definition of a new `game` with `settings` and all mods found. Throws
  /// `ErrorKind::usage` for an unknown game or setting.
  std::shared_ptr<const Definition> define(std::string_view game,
                                           const Settings& settings = {}) const;
  /// Returns the definition for the game and settings of `stored`, with those of its mods that are
  /// found. The caller compares the result's identity and schema with the stored ones. Settings
  /// that the game no longer declares are ignored. Throws `ErrorKind::incompatible` for an unknown
  /// game or setting value.
  std::shared_ptr<const Definition> define(const Identity& stored) const;

  /// Returns the result of `define(game, settings)` as `Rules`, for a game on MKA's engine.
  std::shared_ptr<const Rules> create(std::string_view game, const Settings& settings = {}) const;

  /// Returns the mod in `directory`, or those in its subdirectories. Only loading reports their
  /// errors.
  std::vector<FoundMod> find_mods(const std::filesystem::path& directory) const;
};

/// Returns the hint for an incompatible file: to use the build that wrote `stored`.
std::string format_original_program_hint(const Identity& stored);

}  // namespace mka
