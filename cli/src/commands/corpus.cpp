#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/corpus.hpp>
#include <mka/replay/cut.hpp>

#include "commands/desync_output.hpp"
#include "commands/junit.hpp"
#include "commands/mod_checks.hpp"
#include "commands/replay_options.hpp"
#include "frame/relaunch.hpp"
#include "platform/threads.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

Parameter make_directory_parameter() {
  return {"DIRECTORY", "", "Saves and recordings, searched recursively", Cardinality::once};
}

Catalog create_corpus_catalog(const Arguments& args) {
  Catalog catalog = args.create_catalog();
  const Path mods = args.get_path("DIRECTORY") / "mods";
  if (std::filesystem::is_directory(mods)) catalog.mod_folders.push_back(mods);
  return catalog;
}

int to_exit_code(std::optional<ErrorKind> worst_error_kind) {
  return worst_error_kind ? static_cast<int>(*worst_error_kind) : exit_success;
}

std::string format_thread_count(unsigned threads) {
  return threads == 0 ? "all cores" : format_grouped_count(threads, "thread");
}

std::vector<unsigned> parse_thread_counts(const Arguments& args) {
  if (!args.has_value("--threads")) return {0};
  const std::string list = args.get_string("--threads");
  std::vector<unsigned> counts;
  for (const std::string_view text : split_string(list, ',')) {
    counts.push_back(
        static_cast<unsigned>(parse_number("--threads", text, 1, Workers::max_threads)));
  }
  return counts;
}

CorpusOptions get_corpus_options(const Arguments& args, Output& out) {
  CorpusOptions options{
      .threads = parse_thread_counts(args),
      .schedule = args.get_number("--schedule"),
      .shard = parse_shard(args),
      .jobs = static_cast<unsigned>(args.get_number("--jobs", 1, Workers::max_threads).value_or(0)),
      .timeout = get_worker_options(args).timeout};
  options.on_progress = out.create_progress_callback("Verifying");
  if (args.has_value("--audit")) {
    options.extra = [&args](const SourcePtr& recording, const WorldOptions& world) {
      const Catalog catalog = create_corpus_catalog(args);
      AuditOptions audit{.workers = {catalog.mod_folders, get_worker_options(args).timeout},
                         .threads = world.threads};
      audit.schedule = world.schedule.value_or(audit.schedule);
      require_clean_audit(recording, args.get_relauncher().create_worker_launcher(), catalog,
                          audit);
    };
  }
  return options;
}

/// Writes a failing report to `--junit`, so that an aborted run does not leave the results of an
/// earlier run in the file.
void write_unfinished_junit(const Arguments& args) {
  const Path path = args.get_path("--junit");
  FileSystem& files = real_file_system();
  if (has_mka_extension(path) || (files.get_status(path).is_file &&
                                  detect_file_kind(*files.open(path)) != FileKind::unknown)) {
    throw Error(ErrorKind::usage, "writing here would overwrite a save or a recording",
                "Choose another name for the output", format_path(path));
  }
  const TestCase unfinished{args.get_string("DIRECTORY"), "corpus verify", 0,
                            Error(ErrorKind::system, "the run did not finish", "See its output")};
  write_junit(path, "corpus", {&unfinished, 1}, Advisor());
}

std::string format_passed_run(const CorpusRun& run) {
  const CorpusCheck& check = run.check;
  if (!run.identical_to.empty()) return "identical to " + format_path(run.identical_to);
  if (check.only_read) return "frozen under older rules, so read but not replayed";
  if (check.not_loaded) return "intact, but not loaded, as the game cannot load a state";
  return check.steps == 0 ? "loaded" : format_grouped_count(check.steps, "step");
}

Json print_run(const CorpusRun& run, Output& out) {
  const std::string path = format_path(run.file);
  const std::string threads = format_thread_count(run.threads);
  const CorpusCheck& check = run.check;
  Json json = Json::make_object({{"path", path},
                                 {"threads", run.threads},
                                 {"passed", !check.failure},
                                 {"steps", check.steps},
                                 {"only_read", check.only_read},
                                 {"not_loaded", check.not_loaded}});
  if (check.failure) {
    out.print_line(TextStyle::error, "FAIL  {} [{}]",
                   out.get_advisor().add_command_hint(*check.failure).what(), threads);
    json.set("error", out.create_error_json(*check.failure));
  } else {
    out.print_line("ok    {}: {} [{}]", path, format_passed_run(run), threads);
    if (!run.identical_to.empty()) json.set("identical_to", format_path(run.identical_to));
  }
  return json;
}

int execute_corpus_verify(const Arguments& args, Output& out) {
  const Catalog catalog = create_corpus_catalog(args);
  reject_mod_overwrite(args, catalog.mod_folders);
  if (is_corpus_worker()) {
    run_corpus_worker(catalog, get_corpus_options(args, out));
    return exit_success;
  }
  if (args.has_value("--junit")) write_unfinished_junit(args);
  CorpusOptions options = get_corpus_options(args, out);
  const Relauncher& relauncher = args.get_relauncher();
  if (const auto worker = relauncher.find_child_options(relauncher.get_arguments())) {
    options.worker_command = worker->arguments;
    options.worker_environment = worker->environment;
  } else if (!is_single_threaded()) {
    throw Error(
        ErrorKind::usage,
        std::format("cannot start workers: argv[0], '{}', names no other program with these "
                    "games, and a fork would lack this process's other threads",
                    args.get_program_name()),
        "Pass as argv[0] a program that passes its command line to mka::cli::run or "
        "mka_main, or run 'corpus verify' in that program");
  }
  const std::vector<CorpusRun> runs = verify_corpus(args.get_path("DIRECTORY"), catalog, options);

  std::optional<ErrorKind> worst_error_kind;
  std::uint64_t step_count = 0;
  std::uint64_t hash_count = 0;
  std::uint64_t failure_count = 0;
  bool has_read_only_run = false;
  Json results = Json::make_array();
  std::vector<TestCase> cases;
  for (const CorpusRun& run : runs) {
    results.push(print_run(run, out));
    cases.push_back(
        {format_path(run.file), format_thread_count(run.threads), run.seconds, run.check.failure});
    step_count += run.check.steps;
    hash_count += run.check.hashes;
    has_read_only_run = has_read_only_run || run.check.only_read;
    if (!run.check.failure) continue;
    worst_error_kind = select_worst_error_kind(worst_error_kind, run.check.failure->kind());
    ++failure_count;
  }
  const std::size_t files = runs.size() / options.threads.size();
  out.print_line(failure_count == 0 ? TextStyle::success : TextStyle::error,
                 "Checked {}, {} and {} hashes: {}", format_grouped_count(files, "file"),
                 format_grouped_count(step_count, "step"), format_grouped_count(hash_count),
                 failure_count == 0 ? "all passed"
                                    : std::format("{} of {} failed", failure_count,
                                                  format_grouped_count(runs.size(), "run")));
  out.get_json().set({{"files_checked", files},
                      {"steps_checked", step_count},
                      {"hashes_checked", hash_count},
                      {"failures", failure_count},
                      {"runs", results}});
  if (runs.empty())
    out.print_warning("this shard is empty, as the directory has fewer files than shards");
  if (has_read_only_run && step_count == 0)
    out.print_warning("no step was replayed, as the recordings are frozen");
  if (args.has_value("--junit"))
    write_junit(args.get_path("--junit"), "corpus", cases, out.get_advisor());
  return to_exit_code(worst_error_kind);
}

/// Re-records `file` unless it is frozen or a save. Saves test the loading of old files, so they
/// are never updated.
Json update_file(const Path& file, bool is_frozen, const Catalog& catalog,
                 const WorldOptions& options, Output& out) {
  const std::string path = format_path(file);
  const auto create_result_json = [&](std::string_view result) {
    return Json::make_object({{"path", path}, {"result", result}});
  };
  if (is_frozen || detect_file_kind(*real_file_system().open(file)) == FileKind::save) {
    out.print_line("kept     {}: {}", path, is_frozen ? "frozen" : "a save");
    return create_result_json(is_frozen ? "frozen" : "save");
  }
  const Recording recording(file);
  const RerecordResult result = rerecord_commands(recording, catalog, file, options);
  if (!result.is_written) {
    out.print_line("same     {}", path);
    return create_result_json("same");
  }
  out.print_line(TextStyle::warning, "updated  {}: {}", path,
                 result.first_changed_step
                     ? "first changed at " + recording.get_start_clock().calendar.format_step(
                                                 *result.first_changed_step)
                     : "its fingerprints are unchanged under the current rules");
  Json json = create_result_json("updated");
  json.set("first_change", result.first_changed_step);
  return json;
}

/// The links between the files of each series, as they were before an update.
struct CorpusLinks {
  std::map<Path, Path> next_paths;
  std::map<Path, Error> errors;
};

CorpusLinks read_corpus_links(const std::vector<Path>& files) {
  CorpusLinks links;
  for (const Path& file : files) {
    try {
      if (const SourcePtr next = open_next_in_series(real_file_system().open(file)))
        links.next_paths.emplace(file, utf8_path(next->get_name()));
    } catch (const Error& error) {
      links.errors.emplace(file, error);
    }
  }
  return links;
}

int execute_corpus_update(const Arguments& args, Output& out) {
  const Catalog catalog = create_corpus_catalog(args);
  const WorldOptions options = args.get_world_options();
  const std::vector<Path> files = find_corpus_files(args.get_path("DIRECTORY"));
  std::optional<ErrorKind> worst_error_kind;
  Json results = Json::make_array();
  const CorpusLinks links = read_corpus_links(files);
  for (std::size_t index = 0; index < files.size(); ++index) {
    out.show_progress("Updating", index, files.size());
    try {
      const bool is_frozen = is_protected_from_updates(files[index], args.get_path("DIRECTORY"));
      if (!is_frozen && links.errors.contains(files[index]))
        throw Error(links.errors.at(files[index]));
      results.push(update_file(files[index], is_frozen, catalog, options, out));
    } catch (const Error& error) {
      out.print_line(TextStyle::error, "FAIL     {}",
                     out.get_advisor().add_command_hint(error).what());
      results.push(Json::make_object({{"path", format_path(files[index])},
                                      {"result", "failed"},
                                      {"error", out.create_error_json(error)}}));
      worst_error_kind = select_worst_error_kind(worst_error_kind, error.kind());
    }
  }
  for (const auto& [path, next_path] : links.next_paths) restore_series_link(path, next_path);
  out.get_json().set("files", results);
  return to_exit_code(worst_error_kind);
}

}  // namespace

Subcommand make_corpus_verify_subcommand() {
  return {"corpus verify",
          "Load every save and replay every recording in a directory",
          execute_corpus_verify,
          {make_directory_parameter(),
           {"--threads", "N,N...", "Check each file at these thread counts (default: all cores)"},
           {"--jobs", "N", "Files to check at once (default: one per core)"},
           {"--shard", "I/N", "Check only every Nth file, from the Ith"},
           {"--audit", "", "Also audit each recording that replays"},
           {"--junit", "FILE", "Write the results as JUnit XML"},
           make_timeout_parameter()},
          SharedOptions::simulation};
}

Subcommand make_corpus_update_subcommand() {
  return {"corpus update",
          "Re-record the recordings in a directory, after an intended change of rules",
          execute_corpus_update,
          {make_directory_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
