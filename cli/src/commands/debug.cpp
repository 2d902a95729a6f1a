#include "commands/debug.hpp"

#include <algorithm>
#include <format>
#include <mka/diff/bisect.hpp>
#include <mka/internal/diff/debug.hpp>

#include "commands/desync_output.hpp"
#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "frame/relaunch.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

/// Returns the cells of `desync`, or the one that `cell_text` names as TABLE.COLUMN:ROW. Without a
/// `schema` the row is optional, and is by default the first that differs, or else row 0.
std::vector<CellQuery> select_cells(const std::string& cell_text, const Schema* schema,
                                    const Desync* desync, std::optional<std::size_t> program_run) {
  if (cell_text.empty()) return list_cell_queries(*desync, program_run);
  if (schema != nullptr) {
    const CellName name = parse_cell_name(*schema, cell_text);
    return {make_cell_query(schema->tables[name.column.table].name, (*schema)[name.column].name,
                            name.row, desync, program_run)};
  }
  const std::size_t colon = std::min(cell_text.find(':'), cell_text.size());
  const std::string name = cell_text.substr(0, colon);
  for (const DifferingColumn& column : desync->columns) {
    if (name != column.get_name() && name != column.table + "." + column.column) continue;
    if (colon < cell_text.size()) {
      return {make_cell_query(column.table, column.column, cell_text.substr(colon + 1), desync,
                              program_run)};
    }
    return list_cell_queries({.runs = {}, .columns = {column}}, program_run);
  }
  return {make_cell_query("", name, colon < cell_text.size() ? cell_text.substr(colon + 1) : "0",
                          nullptr, program_run)};
}

WriteSearch make_write_search(const Arguments& args, std::vector<DebuggedProgram> programs,
                              std::uint64_t step, std::vector<CellQuery> cells) {
  return {std::move(programs), step, std::move(cells), args.get_string("--debugger"),
          get_worker_options(args).timeout};
}

/// Step 0 is the code before the initial state.
bool can_trace_step(const WriteSearch& search) {
  return search.step > 0 || (search.programs[0].is_watched && search.programs[0].watch_number == 1);
}

WriteFindings report_writes(WriteSearch search, Output& out) {
  out.flush();
  search.on_progress = out.create_progress_callback("Tracing");
  WriteFindings findings = find_writes(search);
  out.get_json().set("step", search.step);
  for (const Report& report : create_write_reports(findings, out.get_json())) {
    out.print_line(TextStyle::bold, "{}", report.summary);
    print_fields(report.context, out);
  }
  out.flush();
  if (findings.failure) throw Error(*findings.failure);
  return findings;
}

/// Returns the index of the only command among `sides`, or nothing if both are commands.
std::optional<std::size_t> find_only_command(const std::array<ComparedSide, 2>& sides) {
  if (sides[0].index() == sides[1].index()) return std::nullopt;
  return std::holds_alternative<std::string>(sides[0]) ? 0 : 1;
}

std::vector<DebuggedProgram> list_watched_programs(const std::array<ComparedSide, 2>& sides,
                                                   std::uint64_t watch_number) {
  std::vector<DebuggedProgram> programs;
  for (const ComparedSide& side : sides) {
    if (const auto* command = std::get_if<std::string>(&side))
      programs.push_back({{.shell_line = *command}, true, watch_number});
  }
  return programs;
}

/// Returns the program that `option` names, or else this one, as it replays REC for a debugger.
DebuggedProgram create_replay_program(const Arguments& args, const std::string& option) {
  std::vector<std::string> arguments{"debug", "--batch"};
  for (const std::string& directory : args.get_strings("--mods"))
    arguments.insert(arguments.end(), {"--mods", directory});
  if (args.has_value("--segment"))
    arguments.insert(arguments.end(), {"--segment", args.get_string("--segment")});
  arguments.insert(arguments.end(), {"--", args.get_string("REC")});
  if (!args.has_value(option)) return {args.get_relauncher().get_child_options(arguments)};
  std::string line = args.get_string(option);
  for (const std::string& argument : arguments) line += " " + detail::quote_for_shell(argument);
  return {{.shell_line = line}};
}

/// What `debug` runs, and where those runs diverge unless `--at` gives the step.
struct DebugSubject {
  std::vector<DebuggedProgram> programs;
  std::optional<Desync> desync = {};
};

DebugSubject find_watched_subject(const Arguments& args, Output& out) {
  if (!args.has_value("--b")) {
    throw Error(ErrorKind::usage, "the recording of a watched game has no input to replay",
                "Add --b COMMAND, with the command that runs the game in the same way",
                args.get_string("REC"));
  }
  std::array<ComparedSide, 2> sides{args.get_segment_source(), args.get_string("--b")};
  if (args.has_value("--a")) sides[0] = args.get_string("--a");
  if (args.has_value("--at")) return {list_watched_programs(sides, 1)};
  ProgramComparison result =
      compare_programs(sides, {.timeout = get_worker_options(args).timeout,
                               .redirects_output = out.is_json_mode(),
                               .on_progress = out.create_progress_callback("Comparing")});
  return {list_watched_programs(sides, result.positions[1].watch_number), std::move(result.desync)};
}

DebugSubject find_driven_subject(const Arguments& args, const Recording& recording, Output& out) {
  const bool has_two_sides = args.has_value("--a") || args.has_value("--b");
  DebugSubject subject{{create_replay_program(args, "--a")}};
  if (has_two_sides) subject.programs.push_back(create_replay_program(args, "--b"));
  if (args.has_value("--at")) return subject;
  const BisectOptions options{
      .on_progress = create_step_progress_callback(
          {recording.get_first_step(), recording.get_last_step()}, "Replaying", out)};
  subject.desync =
      has_two_sides
          ? bisect_sides(args.get_segment_source(),
                         {create_side_launcher(args, "--a"), create_side_launcher(args, "--b")},
                         get_worker_options(args), options)
                .desync
          : bisect(recording, args.create_catalog(), options);
  return subject;
}

int execute_debug(const Arguments& args, Output& out) {
  const Recording recording(args.get_segment_source());
  if (replay_for_debugger(recording, args.create_catalog())) return exit_success;
  const auto step = args.get_step("--at", recording.get_start_clock().calendar);
  if (step && !args.has_value("CELL"))
    throw Error(ErrorKind::usage, "--at requires a cell", "Add TABLE.COLUMN:ROW");
  const auto [programs, desync] = recording.is_watched()
                                      ? find_watched_subject(args, out)
                                      : find_driven_subject(args, recording, out);
  const NextStep name_cell("Name a cell and a step: TABLE.COLUMN:ROW --at WHEN");
  if (!step && !desync) {
    throw Error(
        ErrorKind::usage,
        std::format("{}, so there is no divergent step",
                    programs.size() == 2 ? "the sides agree" : "the replay matches the recording"),
        name_cell, recording.get_name());
  }
  if (desync) out.print_line(TextStyle::error, "{}", headline(*desync));
  // A recording omits the game's local columns.
  const auto definition = programs.size() == 1 && !recording.is_watched()
                              ? definition_for(recording, args.create_catalog())
                              : nullptr;
  const WriteSearch search = make_write_search(
      args, programs, step ? *step : desync->step,
      select_cells(args.get_string("CELL"),
                   definition ? &definition->schema : &recording.get_schema(),
                   desync ? &*desync : nullptr,
                   programs.size() == 1 ? std::optional<std::size_t>(1) : std::nullopt));
  if (search.cells.empty() || !can_trace_step(search)) {
    throw Error(ErrorKind::usage,
                !can_trace_step(search)
                    ? "step 0 is the initial state, which no step writes"
                    : std::format("no differing cell is proven at step {}", search.step),
                name_cell, recording.get_name());
  }
  const WriteFindings findings = report_writes(search, out);
  if (step && programs.size() == 1 && findings.first.runs[0].writes.empty()) {
    throw Error(ErrorKind::usage, std::format("step {} does not write that cell here", *step),
                "Trace the cell to see the steps that change it", recording.get_name());
  }
  if (!args.has_value("--batch") && !out.is_json_mode()) debug_write(search, findings.first);
  return exit_success;
}

}  // namespace

Parameter make_debugger_parameter() {
  return {"--debugger", "PROGRAM", "A gdb or an lldb (default: the first that is installed)"};
}

bool is_debug_requested(const Arguments& args, const std::array<ComparedSide, 2>& sides) {
  if (!args.has_value("--debug") && !args.has_value("--cell") && !args.has_value("--stop"))
    return false;
  if (!list_watched_programs(sides, 1).empty()) return true;
  throw Error(ErrorKind::usage, "--debug must run the game, but both sides are recordings",
              "Replace one of them with the command that runs the game");
}

bool debug_comparison(const Arguments& args, const std::array<ComparedSide, 2>& sides,
                      const ProgramComparison& result, Output& out) {
  if (!result.desync) return false;
  const auto program_run = find_only_command(sides);
  const WriteSearch search = make_write_search(
      args, list_watched_programs(sides, result.positions[program_run.value_or(0)].watch_number),
      result.desync->step,
      select_cells(args.get_string("--cell"), nullptr, &*result.desync, program_run));
  if (search.cells.empty() || !can_trace_step(search)) {
    out.get_json().erase("source");
    out.print_warning(!can_trace_step(search)
                          ? "--debug traces ticks, but the sides differ before the first. "
                            "Create the watch before the code that writes the cell"
                          : "--debug found no differing cell to trace");
    return false;
  }
  out.print_blank_line();
  const WriteFindings findings = report_writes(search, out);
  if (args.has_value("--stop") && !out.is_json_mode()) debug_write(search, findings.first);
  return findings.first.difference.names_write();
}

Subcommand make_debug_subcommand() {
  return {
      "debug",
      "Log the writes to a cell, and stop a debugger at the one that differs",
      try_each_segment<execute_debug>,
      {make_recording_parameter(),
       {"CELL", "",
        "TABLE.COLUMN:ROW, with a row after the step or an id (default: the one that differs)"},
       {"--at", "WHEN", "The step that writes it (default: the one that diverges)"},
       {"--a", "COMMAND", "As --b, for side a (default: this program, or a watched game's REC)"},
       {"--b", "COMMAND", "The command that starts the mka of side b, or the watched game"},
       {"--batch", "", "Print the writes, and exit"},
       make_debugger_parameter(),
       make_timeout_parameter()},
      SharedOptions::simulation};
}

}  // namespace mka::cli
