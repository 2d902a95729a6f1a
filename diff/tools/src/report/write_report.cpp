#include <algorithm>
#include <format>
#include <mka/internal/diff/debug.hpp>
#include <mka/internal/report/counts.hpp>
#include <mka/internal/report/results.hpp>

namespace mka {
namespace {

struct WriteVerdictText {
  std::string_view name;
  std::string_view summary;
};

/// In the order of `WriteVerdict`.
constexpr auto write_verdict_texts = std::to_array<WriteVerdictText>({
    {"extra", "The first write that differs is made by b, and not by a."},
    {"missing", "The first write that differs is made by a, and is missing in b."},
    {"different", "The first write that differs is made by both sides, with different values."},
    {"other_site", "At the first write that differs, the sides write from different lines."},
    {"only", "This run makes only one write to the cell."},
    {"omission", "Omitting this write, and no other, gives the recorded value."},
    {"ambiguous",
     "The sides' writes differ from the marked ones on, but none is proven to be extra."},
    {"unproven", "One run does not prove which write differs. Compare it with a second run."},
    {"incomplete", "No write is named, because the watchpoints did not observe all of them."},
    {"not_reproduced", "No write is named, because the cell did not diverge in the traced step."},
    {"removed", "No write is named, because one side removes the row."},
});

constexpr std::array<const char*, 2> traced_side_names{"a", "b"};

std::string format_stack_frame(const StackFrame& frame) {
  return frame.function + " at " + frame.format_source();
}

std::string format_traced_cell(const diff::CellTrace& cell) {
  const bool is_global = cell.column_name.starts_with("world.") && cell.row_name == "row 0";
  return is_global ? cell.column_name : cell.column_name + " of " + cell.row_name;
}

Json create_stack_json(const CellWrite& write) {
  Json stack = Json::make_array();
  for (const StackFrame& frame : write.stack) stack.push(format_stack_frame(frame));
  return stack;
}

/// Returns the innermost frames of `write` on one line, without directories.
std::string format_short_stack(const CellWrite& write) {
  constexpr std::size_t shown_frame_count = 3;
  std::string text;
  for (std::size_t index = 0; index < std::min(write.stack.size(), shown_frame_count); ++index) {
    const StackFrame& frame = write.stack[index];
    text += std::format("{}{} ({}:{})", index == 0 ? "" : " < ", frame.function,
                        frame.file.substr(frame.file.find_last_of("/\\") + 1), frame.line);
  }
  return text.empty() ? "no line of the game" : text;
}

/// Returns whether the first difference is at the write of `run` that `difference` indexes.
bool is_write_marked(const WriteDifference& difference, std::size_t run) {
  return difference.verdict == WriteVerdict::different ||
         difference.verdict == WriteVerdict::other_site ||
         difference.verdict == WriteVerdict::ambiguous ||
         (difference.names_write() && difference.get_run() == run);
}

/// Lists the writes of `run` around the first difference.
Report create_write_list(const CellFinding& finding, std::size_t run) {
  const std::size_t shown_count = finding.runs.size() == 1 ? 40 : 12;
  const CellHistory& history = finding.runs[run];
  const std::size_t marked = finding.difference.indices[run];
  const std::size_t end =
      std::min(history.writes.size(), std::max(marked + shown_count / 2, shown_count));
  const std::size_t first = end - std::min(end, shown_count);
  Report report{std::format(
      "{} makes {}, starting from {}{}",
      finding.runs.size() == 1 ? "The step" : std::format("Side {}", traced_side_names[run]),
      history.writes.empty() ? "no write" : format_grouped_count(history.writes.size(), "write"),
      history.initial_value.text, history.writes.empty() ? "." : ":")};
  if (!finding.traces[run]) return {std::format("Side {} lacks the row.", traced_side_names[run])};
  for (std::size_t index = first; index < end; ++index) {
    const bool is_marked = index == marked && is_write_marked(finding.difference, run);
    const CellWrite& write = history.writes[index];
    report.context.push_back({std::format("{} {}", is_marked ? '>' : ' ', index + 1),
                              write.value.text + "  " + format_short_stack(write)});
  }
  if (end - first < history.writes.size()) report.context.push_back({"", "--json lists them all."});
  return report;
}

Json create_writes_json(const CellFinding& finding) {
  Json writes = Json::make_array();
  for (std::size_t run = 0; run < finding.runs.size(); ++run) {
    for (const CellWrite& write : finding.runs[run].writes) {
      const auto& [raw, text] = write.value;
      Json item = Json::make_object(
          {{"value", create_raw_json(finding.cell.type,
                                     raw ? std::optional(CellValue{*raw, text}) : std::nullopt)},
           {"text", text},
           {"source", write.stack.empty() ? Json() : Json(write.stack[0].format_source())},
           {"stack", create_stack_json(write)}});
      if (finding.runs.size() > 1) item.set("side", traced_side_names[run]);
      writes.push(item);
    }
  }
  return writes;
}

Report create_routine_report(const WriteFindings& findings, Json& json) {
  const diff::CellTrace& cell = findings.first.cell;
  const auto& [old_value, new_value] = findings.routine_values;
  json.set(
      {{"cell", cell.column_name}, {"key", cell.row_name}, {"old", old_value}, {"new", new_value}});
  const std::string cell_name = format_traced_cell(cell);
  const std::string step_name =
      findings.step_name +
      (findings.first.runs.size() == 1
           ? ""
           : std::string(" of side ") + traced_side_names[findings.first.get_shown_run()]);
  if (!findings.routine) {
    return {old_value == new_value
                ? std::format("In {}, {} stays {}.", step_name, cell_name, old_value)
                : std::format("In {}, {} changes from {} to {}.", step_name, cell_name, old_value,
                              new_value)};
  }
  const RoutineLabel& routine = *findings.routine;
  Report report{std::format("In {}, {} changes {} from {} to {}.", step_name, label_text(routine),
                            cell_name, old_value, new_value)};
  if (!routine.source.empty()) report.context.push_back({"Declared at", routine.source});
  // An attached routine declares no inputs, so they are all cells of the row.
  constexpr std::size_t max_shown_inputs = 12;
  Json inputs = Json::make_object();
  for (const auto& input : findings.inputs) {
    inputs.set(input[0], input[1]);
    if (findings.inputs.size() > max_shown_inputs) continue;
    report.context.push_back(
        {&input == findings.inputs.data() ? "Inputs" : "", input[0] + " = " + input[1]});
  }
  json.set({{"system", routine.name},
            {"role", get_role_name(routine.role)},
            {"declared_at", routine.source},
            {"inputs", inputs}});
  return report;
}

Report create_verdict_report(const WriteFindings& findings, Json& json) {
  const CellFinding& finding = findings.first;
  const WriteDifference& difference = finding.difference;
  const WriteVerdictText& text = write_verdict_texts[static_cast<std::size_t>(difference.verdict)];
  Report report{std::string(text.summary)};
  json.set("write_verdict", text.name);
  if (const StackFrame* const named_frame = finding.find_named_frame()) {
    const CellWrite& write = *finding.find_named_write();
    json.set({{"source", named_frame->format_source()}, {"stack", create_stack_json(write)}});
    if (finding.runs.size() > 1) json.set("side", traced_side_names[difference.get_run()]);
    report.context.push_back({difference.generator_frame_count > 0 ? "Called at" : "Written at",
                              named_frame->format_source()});
    for (const StackFrame& frame : write.stack)
      report.context.push_back(
          {&frame == write.stack.data() ? "Stack" : "", format_stack_frame(frame)});
  }
  if (difference.verdict == WriteVerdict::different) {
    report.context.push_back(
        {"Next", "if this line copies the value, describe its source and trace that cell"});
  }
  Json others = Json::make_array();
  std::vector<ReportField> other_fields;
  for (const CellFinding& other : findings.others) {
    const CellWrite& write = *other.find_named_write();
    // Cells with one stack share a line, whose label holds their names for now.
    const std::string stack = format_short_stack(write);
    const auto field = std::ranges::find(other_fields, stack, &ReportField::text);
    if (field == other_fields.end()) {
      other_fields.push_back({format_traced_cell(other.cell), stack});
    } else {
      field->label += ", " + format_traced_cell(other.cell);
    }
    others.push(Json::make_object({{"cell", other.cell.column_name},
                                   {"key", other.cell.row_name},
                                   {"side", traced_side_names[other.difference.get_run()]},
                                   {"source", other.find_named_frame()->format_source()},
                                   {"stack", create_stack_json(write)}}));
  }
  for (const ReportField& field : other_fields)
    report.context.push_back(
        {&field == other_fields.data() ? "Other cells" : "", field.label + ": " + field.text});
  if (finding.runs.size() > 1) json.set("other_cells", others);
  return report;
}

}  // namespace

std::vector<Report> create_write_reports(const WriteFindings& findings, Json& json) {
  // In the keys of a desync, it is the declaration of the routine.
  json.erase("source");
  std::vector<Report> reports{create_routine_report(findings, json)};
  const CellFinding& finding = findings.first;
  if (findings.failure) return reports;
  json.set("writes", create_writes_json(finding));
  for (std::size_t run = 0; run < finding.runs.size(); ++run)
    reports.push_back(create_write_list(finding, run));
  reports.push_back(create_verdict_report(findings, json));
  return reports;
}

}  // namespace mka
