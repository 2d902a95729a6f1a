#include <algorithm>
#include <format>
#include <mka/internal/report/results.hpp>
#include <mka/replay/check_files.hpp>
#include <ranges>

#include "commands/save_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::size_t max_listed_gaps = 8;

std::vector<std::string> format_paths(const std::vector<Path>& paths) {
  return paths | std::views::transform(format_path) | std::ranges::to<std::vector>();
}

void report_invalid_file(const Path& path, const CheckResult& result, const std::string& next_step,
                         Output& out) {
  out.print_line(TextStyle::error, "{}: {}: {}.", format_path(path),
                 get_check_status_name(result.status), result.cause);
  if (result.gaps.size() > 1) {
    for (const CellRange& gap : result.gaps | std::views::take(max_listed_gaps)) {
      out.print_line("  lost: {}.{} rows {} to {}", gap.table, gap.column, gap.rows.first,
                     gap.rows.end - 1);
    }
  }
  if (result.gaps.size() > max_listed_gaps) out.print_line("  (--json lists the rest)");
  if (is_temporary_file(path)) out.print_line("  It is a temporary file of an interrupted write.");
  if (!next_step.empty()) out.print_line("  {}.", next_step);
}

Json report_file(const Path& path, const CheckResult& result, Output& out) {
  Json file = Json::make_object({{"path", format_path(path)}});
  const std::string next_step =
      out.get_advisor().format_next_step(result.next_step, format_path(path));
  set_check_keys(result, next_step, file);
  if (result.status == CheckStatus::ok) {
    const auto& clock = result.clock;
    out.print_line(TextStyle::success, "{}: ok ({}{})", format_path(path), result.game,
                   clock ? ", " + clock->format_step() : "");
    if (!result.cause.empty()) {
      out.print_warning(
          std::format("{} is intact, but {}. {}", format_path(path), result.cause, next_step));
    }
  } else {
    report_invalid_file(path, result, next_step, out);
  }
  return file;
}

Json report_campaign(const Campaign& campaign, const CheckedFiles& checked, Output& out) {
  const SaveHeading& last = checked.files[campaign.last_played].result.heading.value();
  const std::uint64_t id = last.identity.lineage.campaign;
  std::string campaign_label;
  if (checked.campaigns.size() > 1) {
    campaign_label = std::format(" of {} with seed {}", last.identity.game, last.seed);
    if (id != 0) campaign_label += std::format(" (campaign {})", hash_text(id));
  }
  Json newest;
  if (campaign.latest_valid) {
    const CheckedFile& save = checked.files[*campaign.latest_valid];
    out.print_line(TextStyle::bold, "The newest good save{} is {}, at {}.", campaign_label,
                   format_path(save.path), save.result.clock.value().format_step());
    newest = format_path(save.path);
  } else {
    out.print_line(TextStyle::bold, "There is no good save{}.", campaign_label);
  }
  const auto report_skipped_saves = [&](const std::vector<std::size_t>& saves,
                                        std::string_view reason) {
    std::vector<std::string> names;
    for (const std::size_t save : saves) {
      names.push_back(format_path(checked.files[save].path));
      out.print_line("  {} is skipped: {}.", names.back(), reason);
    }
    return names;
  };
  const auto superseded =
      report_skipped_saves(campaign.discarded, "it is on a discarded branch of the campaign");
  const auto lossy =
      report_skipped_saves(campaign.lossy, "it was recovered with possible data loss");
  return Json::make_object({{"game", last.identity.game},
                            {"seed", last.seed},
                            {"campaign", id == 0 ? Json() : Json(hash_text(id))},
                            {"newest_good", newest},
                            {"abandoned", superseded},
                            {"lossy", lossy}});
}

void report_newest_save(const CheckedFiles& checked, Output& out) {
  Json campaigns = Json::make_array();
  for (const Campaign& campaign : checked.campaigns)
    campaigns.push(report_campaign(campaign, checked, out));
  if (checked.campaigns.empty()) out.print_line(TextStyle::bold, "There is no good save.");
  const CheckedFile* newest = checked.newest_good();
  out.get_json().set({{"newest_good", newest == nullptr ? Json() : Json(format_path(newest->path))},
                      {"campaigns", campaigns}});
}

int execute_check(const Arguments& args, Output& out) {
  Workers workers(args.get_thread_count());
  Json files = Json::make_array();
  int exit_code = exit_success;
  const CheckedFiles checked =
      check_files(args.get_paths("FILE_OR_DIRECTORY"), workers, [&](const CheckedFile& file) {
        files.push(report_file(file.path, file.result, out));
        if (file.result.status == CheckStatus::ok) return;
        const int code = static_cast<int>(to_error_kind(file.result.status));
        exit_code = exit_code == exit_success ? code : std::min(exit_code, code);
      });
  out.get_json().set({{"files", files},
                      {"skipped", format_paths(checked.skipped)},
                      {"leftovers", format_paths(checked.leftovers)}});
  if (!checked.skipped.empty()) {
    out.print_line("Skipped {} of other kinds.",
                   format_grouped_count(checked.skipped.size(), "file"));
  }
  for (const Path& path : checked.leftovers) {
    out.print_line("Skipped {}, a temporary file of an interrupted write.", format_path(path));
  }
  if (checked.has_directory) report_newest_save(checked, out);
  return exit_code;
}

}  // namespace

Subcommand make_check_subcommand() {
  return {"check",
          "Check the integrity of files, and suggest an action for each corrupt one",
          execute_check,
          {{"FILE_OR_DIRECTORY", "", "Saves, recordings, or directories of them",
            Cardinality::at_least_once}},
          SharedOptions::threads};
}

}  // namespace mka::cli
