#include <algorithm>
#include <array>
#include <format>
#include <mka/detail/diff/summary.hpp>
#include <mka/detail/save/file_kind.hpp>
#include <mka/diff/compare.hpp>
#include <mka/internal/report/comparison.hpp>

#include "commands/debug.hpp"
#include "commands/desync_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::uint64_t max_exit_code = 255;

/// `argument` is a recording if it names a file of that kind. A single word with MKA's extension
/// is opened too, so that a missing or corrupt file is reported and is never run as a command.
ComparedSide parse_side(const std::string& argument) {
  FileSystem& files = real_file_system();
  const Path path = utf8_path(argument);
  std::error_code error;  // A command may be too long for a path.
  const bool is_file = std::filesystem::is_regular_file(path, error);
  if (has_mka_extension(path) && (is_file || !argument.contains(' '))) return files.open(path);
  if (!is_file) return argument;
  SourcePtr file = files.open(path);
  if (detect_file_kind(*file) == FileKind::unknown) return argument;
  return file;
}

std::array<ComparedSide, 2> parse_sides(const Arguments& args) {
  const std::vector<std::string>& arguments = args.get_strings("SIDE");
  if (arguments.size() > 2) {
    throw Error(ErrorKind::usage,
                std::format("compare accepts 1 or 2 commands, but got {}", arguments.size()),
                "Put each command in quotes, with its own arguments");
  }
  std::array sides{parse_side(arguments.front()), parse_side(arguments.back())};
  if (arguments.size() == 1 && std::holds_alternative<SourcePtr>(sides[0])) {
    throw Error(ErrorKind::usage, "a recording requires a second side to be compared with",
                "Add the game's command, or another recording", arguments.front());
  }
  return sides;
}

int execute_compare(const Arguments& args, Output& out) {
  const std::array<ComparedSide, 2> sides = parse_sides(args);
  const bool finds_write = is_debug_requested(args, sides);
  CompareOptions options{.timeout = get_worker_options(args).timeout,
                         .redirects_output = out.is_json_mode(),
                         .on_progress = out.create_progress_callback("Comparing"),
                         .ignored_names = args.get_strings("--ignore"),
                         .continues = args.has_value("--continue"),
                         .tick_count = args.get_number("--steps", 1)};
  if (const auto code = args.get_number("--exit-code", 0, max_exit_code))
    options.exit_code = static_cast<int>(*code);
  ProgramComparison result = compare_programs(sides, options);
  set_comparison_keys(sides, options, result, out.get_json());
  // A named write shows whether it was made between steps, so this note is deferred.
  const DesyncNote step_start_note{NoteKind::step_start_not_read};
  const bool defers_note = finds_write && result.desync && !out.is_json_mode() &&
                           std::erase_if(result.desync->notes, [&](const DesyncNote& note) {
                             return note.kind == step_start_note.kind;
                           }) > 0;
  print_report(create_comparison_report(sides, result), out);
  for (const std::string& warning : list_comparison_warnings(options, result))
    out.print_warning(warning);
  const bool has_named_write = finds_write && debug_comparison(args, sides, result, out);
  if (defers_note && !has_named_write) out.print_line("{}", format_note(step_start_note));
  return result.is_identical() ? exit_success : exit_different;
}

}  // namespace

Subcommand make_compare_subcommand() {
  return {
      "compare",
      "Compare watched programs or their recordings tick by tick, and find where they diverge",
      execute_compare,
      {{"SIDE", "", "A recording, or a watched game's command in quotes; one command runs twice",
        Cardinality::at_least_once},
       {"--ignore", "TABLE[.COLUMN]", "Do not compare this table or column", Cardinality::any},
       {"--continue", "", "Play on after a divergence, and list each column's first one"},
       {"--steps", "N", "Compare only the first N ticks that both sides have"},
       {"--exit-code", "N", "The exit code that each program must end with"},
       {"--debug", "", "Find the write that differs, with its source line and stack"},
       {"--cell", "CELL", "As --debug, for only this TABLE.COLUMN or TABLE.COLUMN:ROW"},
       {"--stop", "", "As --debug, and then stop an interactive debugger at that write"},
       make_debugger_parameter(),
       make_timeout_parameter()}};
}

}  // namespace mka::cli
