#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/diff/audit.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/diff/report.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/json.hpp>
#include <mka/replay/check_files.hpp>
#include <optional>
#include <string>
#include <vector>

// Formats the results of operations for the front ends, which add only their own advice and layout.

namespace mka {

enum class PathStyle : std::uint8_t { full, last_component };
/// Returns `command` as it can be pasted into a shell.
std::string format_command(const SuggestedCommand& command, PathStyle style);

/// Returns the raw value as a number, or its text where the number has no meaning.
Json create_raw_json(Type type, const std::optional<CellValue>& value);
/// Sets the keys of `format_desync_json` in `json`.
void set_desync_keys(const Desync& desync, std::size_t recorded_run, Json& json);
/// Returns "2 ('battle')", or only the number if `watch_name` is empty.
std::string format_watch_label(std::uint64_t watch_number, const std::string& watch_name);

/// Returns one sentence. For a clean audit, it counts the trials that were sampled or skipped.
std::string format_audit_summary(const Audit& audit, const Calendar& calendar);
/// Returns, for example, "playing on several threads (trial threads)".
std::string format_cause(const Finding& finding);
/// Returns the report of `audit`, which it refers to, and sets the keys of `audit --json` in
/// `json`.
Report create_audit_report(const Audit& audit, const Calendar& calendar, Json& json);

/// Returns `key`, followed by `label` in quotes unless that is empty.
std::string append_row_label(const std::string& key, const std::string& label);
/// Returns the warning about the tables of `diff` whose rows were aligned by a heuristic, or an
/// empty string. `schema` is that of the first state.
std::string format_alignment_caveat(const Schema& schema, const StateDiff& diff);
/// Returns a line for each of `diff.schema_notes`.
std::vector<std::string> format_schema_notes(const StateDiff& diff);
/// Returns a line for each count of rows or cells in `diff`. `schema` is that of the first state.
std::vector<std::string> format_difference_counts(const Schema& schema, const StateDiff& diff);
/// Returns a line for each row or cell that `diff` lists.
std::vector<std::string> format_difference_details(const Schema& schema, const StateDiff& diff);
/// Returns the `tables` of `diff --json`. Tables and columns that `naming_schema` has get their
/// stable names; the others keep their stored names.
Json create_tables_json(const StateDiff& diff, const Schema& naming_schema = {});
/// Returns one of the `details` of `diff --json`.
Json create_detail_json(const TableDifference& table, const RowDifference& row);

/// Returns one sentence that says how the recordings of `diff` differ.
std::string format_recording_diff_summary(const RecordingDiff& diff, const Calendar& calendar);
/// Returns the groups, outliers and setup differences of `diff`, which compares `recordings`.
std::vector<ReportField> create_recording_diff_fields(const RecordingDiff& diff,
                                                      const std::vector<Recording>& recordings);
/// Sets the keys of `diff --json` for recordings in `json`, except those of `diff.desync`.
void set_recording_diff_keys(const RecordingDiff& diff, const std::vector<Recording>& recordings,
                             Json& json);

/// Sets the keys of a file of `check --json` in `json`. `next_step` is the front end's wording of
/// `result.next_step`.
void set_check_keys(const CheckResult& result, const std::string& next_step, Json& json);

}  // namespace mka
