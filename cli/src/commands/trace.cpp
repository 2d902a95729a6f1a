#include <format>
#include <mka/internal/replay/cell_tracer.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/replay/trace.hpp>
#include <mka/state/cell_texts.hpp>

#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

/// Returns the key of `row` within its owner, or nothing unless `cell` selects all of an owner's
/// items.
std::optional<std::string> format_item_key(const StateView& state, const TracedCell& cell,
                                           const RowIdentity& row) {
  if (!is_collection_cell(state.schema(), cell)) return std::nullopt;
  std::string text;
  for (std::size_t key = cell.key.size(); key < row.size(); ++key) {
    if (!text.empty()) text += ',';
    text += cell_text(state, {cell.column.table, key}, row[key]);
  }
  return text;
}

/// Returns `item` in brackets, unless it is an element, which has its own.
std::string format_item_label(const std::string& item) {
  return item.ends_with(']') ? item : "[" + item + "]";
}

void print_start(const StateView& state, const TracedCell& cell, const std::string& row_text,
                 Output& out) {
  const Schema& schema = state.schema();
  const TableInfo& table = schema.tables[cell.column.table];
  std::optional<std::string> entity;
  if (table.columns[0].type == Type::id && table.kind != TableKind::fixed)
    entity = cell_text(state, {cell.column.table, 0}, cell.key[0]);
  const auto element = table.keys == 0 ? format_element(table, cell.key[0]) : std::nullopt;
  const CellValues values = values_of(state, cell);
  const bool has_items = is_collection_cell(schema, cell);
  const auto start = has_items || values.empty()
                         ? std::nullopt
                         : std::optional(cell_text(state, cell.column, values.begin()->second));
  out.print_line(
      TextStyle::bold, "{} of {} at {}: {}", schema.format_column_name(cell.column),
      entity.value_or(element.value_or("row " + row_text)), read_clock(state).format_step(),
      has_items ? format_grouped_count(values.size(), "item") : start.value_or("(no row)"));
  out.get_json().set({{"entity", entity}, {"start", start}});
  if (!has_items) return;
  Json items = Json::make_array();
  for (const auto& [row, raw] : values) {
    const std::string item = format_item_key(state, cell, row).value_or("");
    const std::string value = cell_text(state, cell.column, raw);
    out.print_line("         {} {}", format_item_label(item), value);
    items.push(Json::make_object({{"item", item}, {"value", value}}));
  }
  out.get_json().set("start_items", items);
}

void print_change(const StateView& state, const TracedCell& cell, const TracedChange& change,
                  std::uint64_t segment_number, Output& out) {
  const auto item = format_item_key(state, cell, change.row);
  const auto date = read_clock(state).calendar.format_date(change.step);
  const auto& before = change.before_text;
  const auto& after = change.after_text;
  out.print_line("{:>7}  {}{}{} -> {}  by {}", change.step, date ? *date + "  " : "",
                 item ? format_item_label(*item) + " " : "", before.value_or("(no row)"),
                 after.value_or("(no row)"), change.writer);
  if (!out.is_json_mode()) return;

  Json json = Json::make_object({{"segment", segment_number},
                                 {"step", change.step},
                                 {"date", date},
                                 {"old", before},
                                 {"new", after},
                                 {"phase", get_step_phase_name(change.action.phase)}});
  if (item) json.set("item", *item);
  if (!change.role.empty()) json.set({{"role", change.role}, {"by", change.routine_name}});
  if (change.command != nullptr) {
    json.set("command", Json::wrap_serialized(
                            format_command_line(state.schema(), change.step, *change.command)));
  }
  out.add_to_list(json.serialize());
}

/// Returns the error instead of throwing it if the segment lacks the row.
std::optional<Error> trace_segment(const Arguments& args, Output& out) {
  const std::uint64_t segment_number = args.get_number("--segment").value_or(1);
  const Recording recording(args.get_segment_source());
  StepSelection selection = select_step_range(args, recording);
  selection.requires_steps = false;
  const StepRange step_range = selection.step_range;
  const auto parse_name = [&](const Schema& schema) {
    return parse_cell_name(schema, args.get_string("CELL"));
  };
  RecordedStates states(recording, args.create_catalog(), args.get_world_options());
  CellTracer tracer(states, step_range,
                    [&](const Schema& schema) { return parse_name(schema).column; });
  const CellName name = parse_name(tracer.get_state().schema());
  TracedCell cell;
  try {
    cell = resolve_traced_cell(tracer.get_state(), name.column, name.row);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::usage) throw;
    return error;
  }
  out.get_json().set("cell", args.get_string("CELL"));
  print_start(tracer.get_state(), cell, name.row, out);

  if (out.is_json_mode()) out.start_list("changes");
  std::uint64_t change_count = 0;
  const auto on_change = [&](const TracedChange& change) {
    print_change(tracer.get_state(), cell, change, segment_number, out);
    ++change_count;
  };
  const auto divergence = tracer.trace_to(
      cell, step_range.to, on_change, create_step_progress_callback(step_range, "Tracing", out));
  out.print_line("{} in {}", format_grouped_count(change_count, "change"),
                 format_grouped_count(tracer.get_step() - step_range.from, "step"));
  out.get_json().set("steps_checked", tracer.get_step() - step_range.from);
  if (divergence) {
    set_divergence_keys(out, *tracer.get_player(), *divergence);
    throw make_divergence_error(*tracer.get_player(), *divergence);
  }
  require_intact_recording(recording, selection, out);
  return std::nullopt;
}

int execute_trace(const Arguments& args, Output& out) {
  std::optional<Error> missing_row;
  std::optional<std::uint64_t> last_traced_number;
  check_each_segment(args, out, [&](const Arguments& segment, Output& /*out*/) -> int {
    missing_row = trace_segment(segment, out);
    if (!missing_row) {
      last_traced_number = segment.get_number("--segment").value_or(1);
    } else if (segment.has_value("--segment") && !args.has_value("--segment")) {
      out.print_line("Skipped: {}.", missing_row->cause());
    }
    return exit_success;
  });
  if (!missing_row) return exit_success;
  if (!last_traced_number) throw Error(*missing_row);
  out.get_json().set("segment", *last_traced_number);
  return exit_success;
}

}  // namespace

Subcommand make_trace_subcommand() {
  return {"trace",
          "List each change of one cell, and the routine that wrote it",
          execute_trace,
          {make_recording_parameter(),
           {"CELL", "", "TABLE.COLUMN:ROW, with a row at the start, a name or an id",
            Cardinality::once},
           make_from_parameter(),
           make_to_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
