#include <format>
#include <mka/save/load_game.hpp>

#include "commands/mod_checks.hpp"
#include "commands/save_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

std::vector<RowSuccessor> parse_row_replacements(const Arguments& args) {
  std::vector<RowSuccessor> replacements;
  for (const std::string& text : args.get_strings("--replace")) {
    const std::size_t colon = text.find(':');
    const std::size_t equals = text.find('=', colon);
    if (equals == std::string::npos || equals + 1 == text.size()) {
      throw Error(ErrorKind::usage, std::format("invalid --replace value '{}'", text),
                  "Write it as TABLE:OLD=NEW");
    }
    replacements.push_back({text.substr(0, colon), text.substr(colon + 1, equals - colon - 1),
                            text.substr(equals + 1)});
  }
  for (const std::string& text : args.get_strings("--drop-row")) {
    const std::size_t colon = text.find(':');
    if (colon == std::string::npos) {
      throw Error(ErrorKind::usage, std::format("invalid --drop-row value '{}'", text),
                  "Write it as TABLE:NAME");
    }
    replacements.push_back({text.substr(0, colon), text.substr(colon + 1), {}});
  }
  return replacements;
}

int execute_migrate(const Arguments& args, Output& out) {
  const bool is_dry_run = args.has_value("--dry-run");
  if (!is_dry_run && !args.has_value("-o")) {
    throw Error(ErrorKind::usage, "no output file is specified", "Add -o FILE or --dry-run");
  }
  args.reject_overwrite("SAVE", "-o");
  const Save save(args.get_path("SAVE"));
  LoadedGame loaded = load_game(args.create_catalog(), save,
                                {.world = args.get_world_options(),
                                 .drop_mods = args.get_strings("--drop-mod"),
                                 .accept_mods = args.get_strings("--accept-mod"),
                                 .drop = args.get_strings("--drop"),
                                 .replace = parse_row_replacements(args),
                                 .merge = args.get_strings("--merge")});
  for (const std::string& note : loaded.notes) out.print_line("- {}", note);
  if (loaded.notes.empty()) {
    out.print_line("{}", loaded.migrated ? "No cell changes." : "The save is up to date.");
  }
  for (std::string& note :
       list_unused_mod_notes(args, save.identity(), loaded.simulation->identity())) {
    out.print_line("- {}", note);
    loaded.notes.push_back(std::move(note));
  }
  out.get_json().set(
      {{"migrated", loaded.migrated}, {"notes", loaded.notes}, {"dry_run", is_dry_run}});
  if (is_dry_run) {
    out.print_line(TextStyle::success, "It loads. Nothing was written.");
  } else {
    write_output(*loaded.simulation, args, loaded.simulation->workers(), out,
                 make_copy_options(save));
  }
  return exit_success;
}

}  // namespace

Subcommand make_migrate_subcommand() {
  return {"migrate",
          "Bring a save up to date with this program's game",
          execute_migrate,
          {{"SAVE", "", "The save", Cardinality::once},
           make_output_parameter(Cardinality::optional),
           {"--dry-run", "", "Print what would change, and write nothing"},
           {"--drop", "TABLE[.COLUMN]", "Discard this removed table or column", Cardinality::any},
           {"--replace", "TABLE:OLD=NEW", "Redirect references from the removed row OLD to NEW",
            Cardinality::any},
           {"--merge", "TABLE.COLUMN",
            "Add a replaced row's numbers in this column to its replacement's", Cardinality::any},
           {"--drop-row", "TABLE:NAME", "Discard the values of this removed row", Cardinality::any},
           {"--drop-mod", "NAME", "Continue without this mod, and discard what it added",
            Cardinality::any},
           {"--accept-mod", "NAME", "Continue with this changed or new mod", Cardinality::any},
           make_compact_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
