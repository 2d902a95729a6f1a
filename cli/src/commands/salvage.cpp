#include <algorithm>
#include <chrono>
#include <format>
#include <map>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/process.hpp>
#include <mka/save/salvage.hpp>
#include <tuple>

#include "commands/recording_summary.hpp"
#include "commands/save_output.hpp"
#include "frame/relaunch.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::size_t max_listed_ranges = 6;

std::string format_row_ranges(const std::vector<RowRange>& ranges) {
  std::string text;
  std::size_t rows = 0;
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const auto [first, end] = ranges[index];
    rows += end - first;
    if (index == max_listed_ranges) text += ", ...";
    if (index >= max_listed_ranges) continue;
    text += std::format("{}{}", index == 0 ? "" : ", ", first);
    if (end - first > 1) text += std::format(" to {}", end - 1);
  }
  return std::format("{} ({})", format_grouped_count(rows, "row"), text);
}

void print_notes(const std::vector<SalvageNote>& notes, Output& out) {
  std::map<std::tuple<RecoveryAction, std::string, std::string>, std::vector<RowRange>> groups;
  Json list = Json::make_array();
  for (const auto& [action, gap, reason] : notes) {
    const std::string name = gap.column.empty() ? gap.table : gap.table + "." + gap.column;
    groups[{action, name, reason}].push_back(gap.rows);
    if (!out.is_json_mode()) continue;
    list.push(Json::make_object({{"remedy", get_recovery_action_name(action)},
                                 {"table", gap.table},
                                 {"column", gap.column.empty() ? Json() : Json(gap.column)},
                                 {"first_row", gap.rows.first},
                                 {"last_row", gap.rows.end - 1},
                                 {"reason", reason}}));
  }
  bool is_truncated = false;
  for (const auto& [key, ranges] : groups) {
    const auto& [action, name, reason] = key;
    is_truncated = is_truncated || ranges.size() > max_listed_ranges;
    out.print_line(action == RecoveryAction::restored ? TextStyle::normal : TextStyle::warning,
                   "{:9} {}: {}{}", get_recovery_action_name(action), name,
                   format_row_ranges(ranges), reason.empty() ? "" : ": " + reason);
  }
  if (is_truncated) out.print_line("--json lists every row.");
  out.get_json().set("notes", list);
}

void print_saves(const SalvageResult& result, Output& out) {
  if (result.saves.size() == 1) return;
  out.print_line(TextStyle::warning, "The file contains {} saves. --which N selects another.",
                 result.saves.size());
  Json list = Json::make_array();
  for (std::size_t index = 0; index < result.saves.size(); ++index) {
    const auto& [metadata, is_complete] = result.saves[index];
    out.print_line("  {}: {} with seed {}, step {}, {}: {}", index + 1, metadata.identity.game,
                   metadata.seed, metadata.step, is_complete ? "complete" : "partial",
                   index == result.selected_index ? "selected" : "omitted");
    list.push(Json::make_object({{"game", metadata.identity.game},
                                 {"seed", metadata.seed},
                                 {"step", metadata.step},
                                 {"whole", is_complete},
                                 {"taken", index == result.selected_index}}));
  }
  out.get_json().set("saves", list);
}

void print_result(const SalvageResult& result, Output& out) {
  if (result.undid_crlf) out.print_line("Turned each CRLF back into LF.");
  print_saves(result, out);
  print_notes(result.notes, out);
  for (const std::string& name : result.lost_attachments) {
    out.print_line(TextStyle::warning, "lost      the attachment '{}'", name);
  }
  for (const std::string& warning : result.warnings) out.print_warning(warning);
  if (result.is_exact()) out.print_line("Nothing was lost.");
  out.get_json().set({{"exact", result.is_exact()}, {"lost_attachments", result.lost_attachments}});
}

/// Returns whether this program has a game with its own engine that could load `state`.
bool can_load_attached_state(const Arguments& args, const StateView& state) try {
  return is_attached_schema(state.schema()) &&
         args.create_catalog().define(state.identity())->can_load();
} catch (const Error&) {
  return false;
}

struct TestRunResult {
  bool has_run = false;
  std::optional<std::string> failure = {};
};

/// Loads and runs the output file in a child process, as the game may crash.
TestRunResult test_run_output(const Arguments& args, const std::string& game, Output& out) {
  constexpr int step_count = 100;
  constexpr std::chrono::seconds timeout{120};
  std::optional<detail::ExitStatus> end;
  std::string errors;
  try {
    auto options = args.get_relauncher().find_child_options(
        {"run", game, "--load=" + args.get_string("-o"), "--steps", std::to_string(step_count)});
    if (!options) throw Error(ErrorKind::usage, "argv[0] names no other program with these games");
    options->output = detail::ProcessOutput::hidden;
    options->errors = detail::ProcessOutput::captured;
    detail::Process child(*options);
    end = child.stop(timeout);
    errors = child.get_captured_output();
  } catch (const Error& error) {
    out.print_warning("the result was not test-run: " + error.cause());
    return {};
  }
  if (!end) {
    return {true,
            std::format("the game did not run {} steps within {} s", step_count, timeout.count())};
  }
  if (end->is_success()) {
    out.print_line("The game loads it and runs {} steps.", step_count);
    return {true};
  }
  return {true, std::format("loading it and running {} steps ended with {}{}{}", step_count,
                            end->to_string(), errors.empty() ? "" : ": ",
                            errors.substr(0, errors.find('\n')))};
}

/// Reports whether the output file may crash the game, and returns the exit code.
int report_crash_risks(const SalvageResult& result, const Arguments& args, Output& out) {
  std::vector<std::string> risks = result.crash_risks;
  TestRunResult test_run;
  if (!result.has_every_cell() && can_load_attached_state(args, result.state)) {
    test_run = test_run_output(args, result.state.identity().game, out);
  }
  const std::optional<std::string>& failure = test_run.failure;
  if (failure) risks.push_back(*failure);
  for (const std::string& name : result.unverified_losses) {
    if (!test_run.has_run) risks.push_back(name + " is not as it was saved");
  }
  out.get_json().set("playback", !test_run.has_run ? "not_run" : failure ? "failed" : "passed");
  out.get_json().set("crash_risks", risks);
  if (risks.empty()) return exit_success;
  out.print_line(TextStyle::error, "{} {}:", args.get_string("-o"),
                 failure ? "does not run" : "may not run, as the game may rely on the lost data");
  for (const std::string& risk : risks) out.print_line("  {}", risk);
  if (!test_run.has_run) {
    out.print_line(
        "It has not been run. To test it, run salvage in the game's own program, or load it in "
        "the game.");
  }
  out.print_line("{} to an earlier save{}.", test_run.has_run ? "Go back" : "If it fails, go back",
                 args.has_value("--older") ? "" : ", or fill the gaps from one with --older");
  return exit_different;
}

int execute_salvage(const Arguments& args, Output& out) {
  args.reject_overwrite("FILE", "-o");
  args.reject_overwrite("--older", "-o");
  Workers workers(args.get_thread_count());
  const SourcePtr source = args.open_file("FILE");
  if (is_recording(source)) {
    if (args.has_value("--older") || args.has_value("--which")) {
      throw Error(ErrorKind::usage, "--older and --which are for saves only");
    }
    return recover_recording(source, args.get_path("-o"), workers, out);
  }

  std::optional<Save> older;
  if (args.has_value("--older")) {
    older.emplace(args.get_path("--older")).verify(workers);
    const Clock clock = read_clock(*older);
    out.print_line("Filling gaps from {}, at {}.", older->get_name(), clock.format_step());
    out.get_json().set("older_step", clock.step);
  }
  std::optional<std::size_t> save_index;
  if (const auto number = args.get_number("--which", 1, 1'000))
    save_index = static_cast<std::size_t>(*number - 1);
  const SalvageResult result = salvage_save(source, workers, older ? &*older : nullptr, save_index);
  print_result(result, out);
  write_output(result.state, args, workers, out, result.make_save_options());
  return report_crash_risks(result, args, out);
}

}  // namespace

Subcommand make_salvage_subcommand() {
  return {"salvage",
          "Write a new file from the intact data in a corrupt one",
          execute_salvage,
          {{"FILE", "", "A corrupt save or recording", Cardinality::once},
           {"--older", "SAVE", "An earlier save of the same campaign, to fill a save's gaps from"},
           {"--which", "N", "If the file contains several saves, recover the Nth, from 1"},
           make_output_parameter(),
           make_compact_parameter()},
          SharedOptions::threads};
}

}  // namespace mka::cli
