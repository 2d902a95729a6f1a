#include <algorithm>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/save/save.hpp>

#include "commands/desync_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::uint64_t default_limit = 5;

void warn_about_mismatches(const Save& a, const Save& b, Output& out) {
  const Clock first = read_clock(a);
  const Clock second = read_clock(b);
  out.get_json().set({{"step_a", first.step}, {"step_b", second.step}});
  if (first.step != second.step) {
    out.print_warning(
        std::format("the steps differ: {} is at step {} and {} at step {}, so even equal runs "
                    "would differ",
                    a.get_name(), first.step, b.get_name(), second.step));
  }
  if (a.identity().game != b.identity().game) {
    out.print_warning(
        std::format("the games differ: {} and {}", a.identity().game, b.identity().game));
  } else if (a.identity().settings != b.identity().settings ||
             a.identity().mods != b.identity().mods) {
    out.print_warning("the settings or mods differ: 'mka info' lists them");
  }
}

int diff_saves(const Save& a, const Save& b, const Arguments& args, Output& out) {
  const auto limit =
      static_cast<std::size_t>(args.get_number("--limit", 0, max_rows).value_or(default_limit));
  warn_about_mismatches(a, b, out);
  const StateDiff diff = diff_states(a, b, {limit, &a.digest(), &b.digest()});
  if (diff.is_identical()) {
    // Only the stored hashes were compared. Verify the data, so that a corrupt copy is not reported
    // as identical.
    Workers workers(args.get_thread_count());
    a.verify_checksums(workers);
    b.verify_checksums(workers);
    out.print_line(TextStyle::success, "The saves hold the same state (fingerprint {}).",
                   hash_text(a.fingerprint()));
  } else {
    out.print_line(TextStyle::error, "{} and {} differ:", a.get_name(), b.get_name());
  }
  for (const std::string& note : format_schema_notes(diff)) out.print_line("  {}", note);
  for (const std::string& line : format_difference_counts(a.schema(), diff))
    out.print_line("  {}", line);
  if (limit > 0 && !diff.tables.empty())
    out.print_line(TextStyle::bold, "Up to {} of each:", limit);
  for (const std::string& line : format_difference_details(a.schema(), diff))
    out.print_line("  {}", line);
  Json details = Json::make_array();
  Json reordered_rows = Json::make_array();
  for (const TableDifference& table : diff.tables) {
    for (const RowDifference& row : table.details) details.push(create_detail_json(table, row));
    for (const RowDifference& row : table.reordered_rows)
      reordered_rows.push(create_detail_json(table, row));
  }
  out.get_json().set({{"identical", diff.is_identical()},
                      {"fingerprint_a", hash_text(a.fingerprint())},
                      {"fingerprint_b", hash_text(b.fingerprint())},
                      {"schema", format_schema_notes(diff)},
                      {"tables", create_tables_json(diff)},
                      {"details", details},
                      {"reordered_rows", reordered_rows}});
  return diff.is_identical() ? exit_success : exit_different;
}

int execute_diff(const Arguments& args, Output& out) {
  std::vector<SourcePtr> files;
  for (const Path& path : args.get_paths("FILE")) files.push_back(real_file_system().open(path));
  const auto recording = std::ranges::find_if(
      files, [](const SourcePtr& file) { return detect_file_kind(*file) == FileKind::recording; });
  const bool has_save = std::ranges::any_of(
      files, [](const SourcePtr& file) { return detect_file_kind(*file) == FileKind::save; });
  if (recording != files.end() && has_save) {
    throw Error(ErrorKind::usage, "a save can't be compared with a recording",
                {"Make a save from the recording", Advice::replay_to_save},
                (*recording)->get_name());
  }
  if (recording != files.end()) return compare_recordings(args, files, out);
  if (files.size() != 2) {
    throw Error(ErrorKind::usage,
                std::format("diff requires exactly 2 saves, but got {}", files.size()));
  }
  const Save first(files[0]);
  return diff_saves(first, Save(files[1]), args, out);
}

}  // namespace

Subcommand make_diff_subcommand() {
  return {"diff",
          "Compare two saves, or several recordings",
          execute_diff,
          {{"FILE", "", "Two saves, or two or more recordings", Cardinality::at_least_once},
           {"--limit", "N", "For saves: how many differences to list for each column (5)"}},
          SharedOptions::threads};
}

}  // namespace mka::cli
