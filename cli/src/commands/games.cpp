#include <algorithm>
#include <format>
#include <mka/internal/text.hpp>
#include <mka/save/file_system.hpp>

#include "subcommands.hpp"

namespace mka::cli {
namespace {

Json print_settings(const Definition& definition, Output& out) {
  Json settings = Json::make_array();
  for (const SettingInfo& setting : definition.settings) {
    out.print_line("  --set {}={}  {} ({})", setting.name, setting.default_value, setting.help,
                   setting.allowed);
    settings.push(Json::make_object({{"name", setting.name},
                                     {"default", setting.default_value},
                                     {"allowed", setting.allowed},
                                     {"help", setting.help}}));
  }
  return settings;
}

Json print_command_types(const Definition& definition, Output& out) {
  Json commands = Json::make_array();
  for (const RecordInfo& command : definition.schema.commands) {
    Json fields = Json::make_object();
    std::string text;
    for (const ColumnInfo& field : command.fields) {
      fields.set(field.name, format_field_type(field));
      text +=
          std::format("{}{}: {}", text.empty() ? "" : ", ", field.name, format_field_type(field));
    }
    out.print_line("  command {}({})", command.name, text);
    commands.push(Json::make_object({{"name", command.name}, {"fields", fields}}));
  }
  return commands;
}

Json print_stages(const Definition& definition, Output& out) {
  Json stages = Json::make_array();
  const auto plan = group_systems_by_stage(definition.routine_infos);
  for (std::size_t stage = 0; stage < plan.size(); ++stage) {
    Json systems = Json::make_array();
    std::string text;
    for (const std::size_t index : plan[stage]) {
      const RoutineInfo& system = definition.routine_infos[index];
      systems.push(system.name);
      text += std::format("{}{} ({})", text.empty() ? "" : ", ", system.name,
                          get_frequency_name(system.every));
    }
    out.print_line("  stage {}: {}", stage + 1, text);
    stages.push(systems);
  }
  return stages;
}

Json print_chains(const Definition& definition, Output& out) {
  Json chains = Json::make_array();
  for (const auto& chain : definition.chains) {
    std::vector<std::string> systems;
    for (const std::size_t index : chain)
      systems.emplace_back(definition.routine_infos[index].name);
    out.print_line("  chain: {}", join_strings(systems, ", "));
    chains.push(systems);
  }
  return chains;
}

Json print_mods(const Definition& definition, Output& out) {
  Json mods = Json::make_array();
  for (const ModInfo& mod : definition.identity.mods) {
    out.print_line("  mod {} {}", mod.name, mod.version);
    mods.push(mod.name);
  }
  return mods;
}

std::vector<FoundMod> find_catalog_mods(const Catalog& catalog, Output& out) {
  std::vector<FoundMod> mods;
  for (const Path& directory : catalog.mod_folders) {
    const std::vector<FoundMod> found = catalog.find_mods(directory);
    mods.insert(mods.end(), found.begin(), found.end());
    // Add a nameless entry, so that loading it reports why the directory has no mod.
    if (found.empty()) mods.push_back({directory, {}});
  }
  for (const FoundMod& mod : mods) {
    if (mod.game.empty() || std::ranges::contains(catalog.games, mod.game, &GameEntry::name))
      continue;
    out.print_warning(std::format("the mod '{}' is for the game '{}', which this program lacks",
                                  mod.name, mod.game));
  }
  return mods;
}

/// Defines `game` with the mods that name it. Also includes the mods that name no game, unless that
/// causes a usage error.
std::shared_ptr<const Definition> define_modded_game(const Catalog& catalog,
                                                     const std::string& game,
                                                     const std::vector<FoundMod>& mods,
                                                     Output& out) {
  Catalog required_mods{catalog.games};
  Catalog candidate_mods{catalog.games};
  for (const FoundMod& mod : mods) {
    if (mod.game == game || mod.name.empty()) required_mods.mod_folders.push_back(mod.directory);
    if (mod.game == game || mod.game.empty()) candidate_mods.mod_folders.push_back(mod.directory);
  }
  try {
    return candidate_mods.define(game);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::usage) throw;
    auto definition = required_mods.define(game);
    out.print_warning(
        std::format("{} is shown without the mods that name no game: {}", game, error.what()));
    return definition;
  }
}

int execute_games(const Arguments& args, Output& out) {
  const Catalog catalog = args.create_catalog();
  const std::vector<FoundMod> mods = find_catalog_mods(catalog, out);
  Json games = Json::make_array();
  for (const GameEntry& entry : catalog.games) {
    const auto definition = define_modded_game(catalog, entry.name, mods, out);
    if (&entry != catalog.games.data()) out.print_blank_line();
    out.print_line(TextStyle::bold, "{}: {}", entry.name, entry.summary);
    games.push(Json::make_object({{"name", entry.name},
                                  {"summary", entry.summary},
                                  {"rules_version", definition->identity.rules_version},
                                  {"mods", print_mods(*definition, out)},
                                  {"settings", print_settings(*definition, out)},
                                  {"commands", print_command_types(*definition, out)},
                                  {"stages", print_stages(*definition, out)},
                                  {"chains", print_chains(*definition, out)}}));
  }
  out.get_json().set("games", games);
  return exit_success;
}

}  // namespace

Subcommand make_games_subcommand() {
  return {"games",
          "List the games, with their settings, commands and stage plans",
          execute_games,
          {{"--mods", "DIRECTORY", "Show each game with the compatible mods in this directory",
            Cardinality::any}}};
}

}  // namespace mka::cli
