
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <format>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/replay/check_files.hpp>
#include <mka/replay/repair.hpp>
#include <mka/save/inspect.hpp>
#include <mka/save/salvage.hpp>
#include <sstream>

#include "handlers.hpp"

namespace mka::view {
namespace {

constexpr std::uint64_t max_listed_differences = 1'000'000;
constexpr std::size_t max_title_bytes = 400;

SourcePtr open_source(const OpenFiles& files, const Request& request) {
  return real_file_system().open(files.resolve_path(request.get_string("file")));
}

SalvageResult recover_requested_save(const OpenFiles& files, const Request& request) {
  Workers workers;
  if (!request.has_parameter("older")) return salvage_save(open_source(files, request), workers);
  const Save older(files.resolve_path(request.get_string("older")));
  return salvage_save(open_source(files, request), workers, &older);
}

bool is_recording_file(const Path& path) try {
  return is_recording(real_file_system().open(path));
} catch (const Error&) {
  return false;  // `check_health` reports the error.
}

std::string read_save_title(const Path& path) try {
  return read_attachments(*real_file_system().open(path))[title_attachment].substr(0,
                                                                                   max_title_bytes);
} catch (const Error&) {
  return {};  // `check_health` reports the error.
}

Json create_file_json(const Path& path, bool recording) {
  return Json::make_object({{"file", OpenFiles::get_file_name(path)},
                            {"name", format_path(path.filename())},
                            {"recording", recording}});
}

Json create_health_json(const OpenFiles& files, const CheckedFile& file) {
  const CheckResult& result = file.result;
  const SaveHeading metadata = result.heading.value_or(SaveHeading{});
  const auto modified = real_file_system().get_status(file.path).modified;
  const SaveTime written = metadata.written.value_or(
      std::chrono::floor<SaveTime::duration>(std::chrono::file_clock::to_sys(modified)));
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(file.path, error);
  Json json = create_file_json(file.path, file.is_recording);
  json.set(
      {{"bytes", error ? 0 : bytes},
       {"written", format_save_time(written)},
       {"title",
        metadata.attachment_sizes.contains(title_attachment) ? read_save_title(file.path) : ""},
       {"thumbnail", metadata.attachment_sizes.contains(thumbnail_attachment)},
       {"rescuable", !file.is_recording && result.next_step.advice == Advice::salvage}});
  const std::string next_step =
      files.get_options().format_next_step(result.next_step, format_path(file.path));
  set_check_keys(result, next_step, json);
  // The page also shows the warning about an intact file.
  json.set({{"cause", result.cause}, {"next_step", next_step}});
  return json;
}

/// Parses the edits in the request body. Each is four null-terminated strings: table, column, row
/// index and value.
std::vector<CellEdit> parse_edits(const StateView& state, const Request& request) {
  std::vector<CellEdit> edits;
  std::istringstream stream(request.body);
  const auto read_field = [&](std::string& field) {
    return std::getline(stream, field, '\0').good();
  };
  for (std::string table, column, row, value; read_field(table);) {
    if (!read_field(column) || !read_field(row) || !read_field(value)) {
      throw Error(ErrorKind::usage,
                  std::format("edit {} in the request is truncated", edits.size() + 1));
    }
    const ColumnRef column_ref = state.schema().column_named(table, column);
    const auto number = parse_cell(Type::u32, row);
    if (!number) throw Error(ErrorKind::usage, std::format("'{}' is not a valid row index", row));
    edits.push_back({column_ref, static_cast<std::size_t>(*number), value});
  }
  return edits;
}

Snapshot copy_verified_state(const OpenState& open_state, Workers& workers) {
  if (open_state.get_save() != nullptr) open_state.get_save()->verify(workers);
  Snapshot state;
  state.assign(open_state.get_view(), workers);
  return state;
}

Download create_save_download(const StateView& state, Workers& workers,
                              const SaveOptions& options) {
  MemorySink sink;
  write_save(state, sink, workers, options);
  return {"application/octet-stream",
          std::string(reinterpret_cast<const char*>(sink.bytes.data()), sink.bytes.size())};
}

}  // namespace

Json list_files(OpenFiles& files, const Request& /*request*/) {
  const Path& first = files.get_options().paths.at(0);
  Json file_list = Json::make_array();
  for (const Path& path : files.list_paths())
    file_list.push(create_file_json(path, is_recording_file(path)));
  const bool is_directory = real_file_system().get_status(first).is_directory;
  return Json::make_object(
      {{"folder", is_directory ? Json(format_path(first)) : Json()}, {"files", file_list}});
}

Json check_health(OpenFiles& files, const Request& request) {
  const std::vector<Path> paths = request.has_parameter("file")
                                      ? std::vector{files.resolve_path(request.get_string("file"))}
                                      : files.get_options().paths;
  const std::size_t total = request.has_parameter("file") ? 1 : files.list_paths().size();
  std::size_t done = 0;
  Workers workers(files.get_thread_count());
  const CheckedFiles checked = check_files(paths, workers, [&](const CheckedFile&) {
    request.report_progress("Checking files", ++done, total);
  });
  Json file_list = Json::make_array();
  for (const CheckedFile& file : checked.files) {
    Json json = create_health_json(files, file);
    json.set("newest", &file == checked.newest_good());
    file_list.push(json);
  }
  return file_list;
}

Download download_thumbnail(OpenFiles& files, const Request& request) {
  std::string bytes = read_attachments(*open_source(files, request))[thumbnail_attachment];
  // Serve only raster formats as images, since an SVG can contain a script.
  if (bytes.starts_with("\x89PNG")) return {"image/png", std::move(bytes)};
  if (bytes.starts_with("\xFF\xD8\xFF")) return {"image/jpeg", std::move(bytes)};
  throw Error(ErrorKind::damaged, "the save has no thumbnail in PNG or JPEG");
}

Json plan_recovery(OpenFiles& files, const Request& request) {
  const SalvageResult recovered = recover_requested_save(files, request);
  Json notes = Json::make_array();
  const auto add_note = [&](const std::string& location, std::string_view action,
                            const std::string& reason) {
    notes.push(Json::make_object({{"place", location}, {"remedy", action}, {"reason", reason}}));
  };
  for (const std::string& risk : recovered.crash_risks)
    add_note("the entire save", "may not run", risk);
  for (const std::string& name : recovered.unverified_losses) {
    add_note("the entire save", "may not run",
             name + " is not as it was saved; test it in the game");
  }
  for (const auto& [action, gap, reason] : recovered.notes) {
    add_note(std::format("{}{}{}, rows {} to {}", gap.table, gap.column.empty() ? "" : ".",
                         gap.column, gap.rows.first, gap.rows.end - 1),
             get_recovery_action_name(action), reason);
  }
  for (const std::string& warning : recovered.warnings)
    add_note("all borrowed cells", "warning", warning);
  for (const std::string& name : recovered.lost_attachments)
    add_note("the attachment " + name, "lost", "");
  for (std::size_t index = 0; index < recovered.saves.size(); ++index) {
    if (index == recovered.selected_index) continue;
    add_note(
        std::format("another save in the file, at step {}", recovered.saves[index].heading.step),
        "omitted", "");
  }
  return notes;
}

Download download_recovered_save(OpenFiles& files, const Request& request) {
  const SalvageResult recovered = recover_requested_save(files, request);
  Workers workers(files.get_thread_count());
  return create_save_download(recovered.state, workers, recovered.make_save_options());
}

Json preview_edits(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const StateView& before = open_state->get_view();
  const std::vector<CellEdit> edits = parse_edits(before, request);
  Workers workers(files.get_thread_count());
  Snapshot after = copy_verified_state(*open_state, workers);
  const std::vector<std::string> stored = files.apply_checked_edits(after, edits, request);
  Json values = Json::make_array();
  for (std::size_t index = 0; index < edits.size(); ++index) {
    const std::uint64_t old = read_cell(before, edits[index].column, edits[index].row);
    values.push(Json::make_object(
        {{"before", cell_text(before, edits[index].column, old)}, {"after", stored[index]}}));
  }
  return values;
}

Download download_save(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  Workers workers(files.get_thread_count());
  const std::vector<CellEdit> edits = parse_edits(open_state->get_view(), request);
  Snapshot state = copy_verified_state(*open_state, workers);
  SaveOptions options = open_state->get_save() != nullptr
                            ? make_copy_options(*open_state->get_save())
                            : SaveOptions{};
  if (!edits.empty()) {
    files.apply_checked_edits(state, edits, request);
    options.lineage = create_edited_lineage(state);
    options.written = std::chrono::floor<SaveTime::duration>(std::chrono::system_clock::now());
  }
  return create_save_download(state, workers, options);
}

Json compare_states(OpenFiles& files, const Request& request) {
  const auto a = files.get_state(request);
  const auto b =
      files.open_uncached_state(request.get_string("other"), request.get_number("other_step"),
                                request, request.get_number("other_segment"));
  const std::uint64_t first =
      std::min(request.get_number("first").value_or(0), max_listed_differences);
  const std::uint64_t count =
      std::min(request.get_number("count").value_or(0), max_listed_differences);
  StateDiffOptions options{request.has_parameter("table") ? static_cast<std::size_t>(first + count)
                                                          : 0};
  if (a->get_save() != nullptr && b->get_save() != nullptr) {
    // The diff skips chunks whose stored hashes are equal, so check for corruption first.
    Workers workers(files.get_thread_count());
    for (const Save* save : {a->get_save(), b->get_save()}) save->verify_checksums(workers);
    options.digest_a = &a->get_save()->digest();
    options.digest_b = &b->get_save()->digest();
  }
  const StateDiff diff = diff_states(a->get_view(), b->get_view(), options);
  Json details = Json::make_array();
  const Schema& schema = a->get_view().schema();
  for (const TableDifference& table : diff.tables) {
    if (find_stable_name(schema, table.name) != request.get_string("table")) continue;
    std::uint64_t match_count = 0;
    for (const RowDifference& row : table.details) {
      const std::string column =
          row.column.empty() ? "" : find_stable_name(schema, table.name, row.column);
      if (column != request.get_string("column") || ++match_count <= first ||
          match_count > first + count)
        continue;
      details.push(create_detail_json(table, row));
    }
  }
  std::vector<std::string> notes = format_schema_notes(diff);
  if (const std::string caveat = format_alignment_caveat(schema, diff); !caveat.empty())
    notes.push_back("The " + caveat);
  const Clock clock_a = read_clock(a->get_view());
  const Clock clock_b = read_clock(b->get_view());
  return Json::make_object({{"a", create_step_json(clock_a.calendar, clock_a.step)},
                            {"b", create_step_json(clock_b.calendar, clock_b.step)},
                            {"notes", notes},
                            {"tables", create_tables_json(diff, schema)},
                            {"details", details}});
}

}  // namespace mka::view
