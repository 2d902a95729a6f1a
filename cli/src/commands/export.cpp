#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/replay/history.hpp>
#include <mka/save/sqlite.hpp>

#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "platform/terminal.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

void reject_options(const Arguments& args, std::initializer_list<std::string_view> names,
                    std::string_view cause, const char* next_step) {
  for (const std::string_view name : names) {
    if (args.has_value(name))
      throw Error(ErrorKind::usage, std::format("{} {}", name, cause), next_step);
  }
}

int export_database(const Arguments& args, Output& out) {
  reject_options(args, {"--table", "--columns", "--every", "--from", "--to", "--segment"},
                 "cannot be combined with --format sqlite",
                 "A database contains every table of one save");
  if (!args.has_value("-o")) {
    throw Error(ErrorKind::usage, "--format sqlite requires an output file", "Add -o FILE");
  }
  const Save save(args.get_path("FILE"));
  Workers workers(args.get_thread_count());
  save.verify(workers);
  const std::size_t table_count = save.schema().tables.size();
  std::uint64_t row_count = 0;
  for (std::size_t table = 0; table < table_count; ++table) row_count += save.rows(table);
  const std::uint64_t bytes =
      export_sqlite(save, args.get_path("-o"), [&](std::uint64_t position, std::uint64_t end) {
        out.show_progress("Exporting", position, end);
      });
  out.print_line(TextStyle::success, "Wrote {} ({}): {}, {}.", args.get_string("-o"),
                 format_size(bytes), format_grouped_count(table_count, "table"),
                 format_grouped_count(row_count, "row"));
  out.get_json().set({{"output", args.get_string("-o")},
                      {"bytes", bytes},
                      {"tables", table_count},
                      {"rows_written", row_count}});
  return exit_success;
}

/// Exports a table of a save, or with `--every` its history in a recording. Returns the row count.
std::uint64_t export_rows(const Arguments& args, const ExportOptions& options,
                          const TableExporter::Write& write_lines, Output& out) {
  const SourcePtr source = args.open_file("FILE");
  if (!args.has_value("--every")) {
    reject_options(args, {"--from", "--to", "--segment"}, "requires --every",
                   "Add --every, and pass a recording");
    if (detect_file_kind(*source) == FileKind::recording) {
      const Recording recording(source);
      NextStep next = std::format("Select the states to export, as with --every {}",
                                  recording.get_start_clock().calendar.has_dates() ? "month" : "1");
      if (!out.get_advisor().can_read_states(recording))
        next = {"Make a save from it", Advice::replay_to_save};
      throw Error(ErrorKind::usage, "this is a recording, which holds many states", next,
                  source->get_name());
    }
    const Save save(source);
    Workers workers(args.get_thread_count());
    TableExporter exporter(save.schema(), options, write_lines);
    exporter.add(save, workers);
    return exporter.get_row_count();
  }
  const Period period = parse_period(args.get_string("--every"));
  const Recording recording = open_one_segment(args, source, out);
  StepSelection selection = select_step_range(args, recording);
  selection.requires_steps = false;
  const std::uint64_t row_count = export_history(
      recording, args.create_catalog(), options,
      {.range = selection.step_range,
       .every = period,
       .world = args.get_world_options(),
       .on_progress = create_step_progress_callback(selection.step_range, "Exporting", out)},
      write_lines);
  warn_of_replaced_states(recording, selection.step_range, out);
  require_intact_recording(recording, selection, out);
  return row_count;
}

int export_text(const Arguments& args, TextFormat format, Output& out) {
  if (!args.has_value("--table")) {
    throw Error(ErrorKind::usage, "--table is required", "Add --table NAME; 'mka info' lists them");
  }
  ExportOptions options{.table = args.get_string("--table"),
                        .format = format,
                        .row_numbers = args.has_value("--row-numbers")};
  for (const std::string& list : args.get_strings("--columns")) {
    for (const std::string_view name : split_string(list, ',')) {
      options.columns.push_back(boost::trim_copy(std::string(name), std::locale::classic()));
    }
  }
  out.get_json().set("table", options.table);
  if (args.has_value("-o")) {
    AtomicFile file(args.get_path("-o"));
    const auto write_lines = [&](std::string_view lines) {
      file.append(std::as_bytes(std::span(lines)));
    };
    const std::uint64_t row_count = export_rows(args, options, write_lines, out);
    file.commit();
    out.print_line(TextStyle::success, "Wrote {}: {}.", args.get_string("-o"),
                   format_grouped_count(row_count, "row"));
    out.get_json().set({{"output", args.get_string("-o")}, {"rows_written", row_count}});
  } else if (out.is_json_mode()) {
    options.format = TextFormat::json_lines;
    out.start_list("rows");
    export_rows(args, options, [&](std::string_view lines) { out.add_to_list(lines); }, out);
  } else {
    if (is_terminal(stdout)) options.escape = escape_for_terminal;
    export_rows(args, options, [&](std::string_view lines) { out.write_raw(lines); }, out);
  }
  return exit_success;
}

int execute_export(const Arguments& args, Output& out) {
  args.reject_overwrite("FILE", "-o");
  const std::string format =
      boost::to_lower_copy(args.get_string("--format"), std::locale::classic());
  if (format == "sqlite") return export_database(args, out);
  if (format == "jsonl") return export_text(args, TextFormat::json_lines, out);
  if (format == "csv" || !args.has_value("--format"))
    return export_text(args, TextFormat::csv, out);
  throw Error(ErrorKind::usage, std::format("unknown --format '{}'", format),
              "Use csv, jsonl or sqlite");
}

}  // namespace

Subcommand make_export_subcommand() {
  return {"export",
          "Export a table or its history as CSV or JSON Lines, or a save as SQLite",
          execute_export,
          {{"FILE", "", "A save, or with --every a recording", Cardinality::once},
           {"--table", "NAME", "A table, as 'mka info' lists them"},
           {"--columns", "A,B", "Only these columns, in this order", Cardinality::any},
           {"--row-numbers", "", "Add the column 'row', which references to a fixed table join on"},
           {"--every", "N|day|week|month|year", "The table's history, at this period"},
           make_from_parameter(),
           make_to_parameter(),
           make_segment_parameter(),
           {"--format", "csv|jsonl|sqlite", "The default is csv; sqlite writes every table"},
           {"-o", "FILE", "A file to write, instead of standard output"}},
          SharedOptions::simulation};
}

}  // namespace mka::cli
