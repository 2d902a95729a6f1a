#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mka/catalog.hpp>
#include <mka/diff/report.hpp>
#include <mka/internal/debug/protocol.hpp>
#include <mka/internal/json.hpp>
#include <mka/replay/recording.hpp>
#include <optional>
#include <string>
#include <vector>

// Logs the writes to a cell in one step with gdb or lldb, and finds the write that differs.

namespace mka {

struct StackFrame {
  std::string function;   ///< Without template arguments and parameters.
  std::string file = {};  ///< Empty without debug information.
  std::size_t line = 0;

  /// Returns "FILE:LINE", or an empty string without debug information.
  std::string format_source() const {
    return file.empty() ? "" : file + ":" + std::to_string(line);
  }
  bool operator==(const StackFrame&) const = default;
};

/// One store to a cell. It may store the value that the cell already has.
struct CellWrite {
  diff::TracedValue value;
  /// The game's frames, innermost first. Empty if no line of the game made the write.
  std::vector<StackFrame> stack = {};
  StackFrame innermost_frame = {};  ///< It may be a library's.
  std::uint64_t action = 0;         ///< An index into the step's actions.
  std::string bytes = {};           ///< The cell's memory after the write.
  /// Its index among the watchpoint hits of its run. Empty if only its effect was observed.
  std::optional<std::size_t> hit = {};
};

/// Identifies the code that a process runs.
struct BuildInfo {
  std::vector<std::string> modules = {};  ///< Its executable files. Empty if they are unknown.
  std::optional<std::filesystem::file_time_type> link_time = {};

  bool is_same_build(const BuildInfo& other) const {
    return !modules.empty() && modules == other.modules;
  }
};

/// The writes to one cell in one run of a step.
struct CellHistory {
  diff::TracedValue initial_value = {};
  std::vector<CellWrite> writes = {};
  /// If set, writes may be missing or wrong from this index on.
  std::optional<std::size_t> gap_index = {};
  /// The row is new and has no id, so the first writes may be to an earlier object at its address.
  bool has_uncertain_start = false;
  BuildInfo build = {};

  const diff::TracedValue& get_value_before(std::size_t index) const {
    return index == 0 ? initial_value : writes[index - 1].value;
  }
  const diff::TracedValue& get_final_value() const { return get_value_before(writes.size()); }
};

enum class WriteVerdict : std::uint8_t {
  // These name a write.
  extra,       ///< Only the second run makes it.
  missing,     ///< Only the first run makes it.
  different,   ///< Both runs make it, with different values.
  other_site,  ///< The runs write different values from different lines.
  only,        ///< It is the only write of the one run.
  omission,    ///< Only its omission gives the recorded value.
  // These do not.
  ambiguous,       ///< The runs differ at `indices`, but no write is proven to be the extra one.
  unproven,        ///< There is one run, with several writes or none.
  incomplete,      ///< A log has a gap before the first difference.
  not_reproduced,  ///< No write differs, or the cell differs before the step.
  removed,         ///< One run removes the row.
};

struct WriteDifference {
  WriteVerdict verdict = WriteVerdict::unproven;
  /// In each run, the index of the differing write, or of the write that follows its position.
  std::array<std::size_t, 2> indices = {};
  /// The frames of the write's stack that belong to a random generator, and not to its caller.
  std::size_t generator_frame_count = 0;

  bool names_write() const { return verdict <= WriteVerdict::omission; }
  /// Returns the index of the run that has the named write.
  std::size_t get_run() const {
    return verdict == WriteVerdict::missing || verdict == WriteVerdict::only ||
                   verdict == WriteVerdict::omission
               ? 0
               : 1;
  }
};

/// Returns the first write before which the runs have equal values, and after which they do not.
/// It reads the games' source files, to match lines that have moved.
WriteDifference align_writes(const CellHistory& a, const CellHistory& b, bool is_generator);

/// A program that runs the step: a watched game, or one that calls `replay_for_debugger`.
struct DebuggedProgram {
  detail::ProcessOptions process;
  bool is_watched = false;
  std::uint64_t watch_number = 1;
};

struct CellQuery {
  std::string table;  ///< If it is empty, `column` is "TABLE.COLUMN".
  std::string column;
  /// For each program, a row as `resolve_traced_cell` takes it after the step. Empty if that
  /// program lacks the row.
  std::array<std::string, 2> rows = {};
  /// For each program, the raw value that it had after the step when the divergence was found.
  std::array<std::optional<std::uint64_t>, 2> expected_values = {};
  std::optional<std::uint64_t> recorded_value = {};  ///< For one program.
};

/// Returns a query for the first cell of each column of `desync`. With `program_run`, only that run
/// is a program, and the other is a recording.
std::vector<CellQuery> list_cell_queries(const Desync& desync,
                                         std::optional<std::size_t> program_run);
/// Returns the query for `row` of a column, with the values that `desync` has for that cell.
CellQuery make_cell_query(const std::string& table, const std::string& column,
                          const std::string& row, const Desync* desync,
                          std::optional<std::size_t> program_run);

struct WriteSearch {
  std::vector<DebuggedProgram> programs;  ///< One or two.
  std::uint64_t step = 0;
  /// Not empty. One program is traced for the first cell only.
  std::vector<CellQuery> cells = {};
  /// A gdb, or a program with "lldb" in its name. By default the first of the two that starts.
  std::string debugger = {};
  std::chrono::seconds timeout{120};
  ProgressCallback on_progress = {};  ///< With two programs, it counts the traced cells.
};

namespace diff {
struct TracedRun;
}

struct CellFinding {
  diff::CellTrace cell = {};           ///< In the run that `get_shown_run` returns.
  std::vector<CellHistory> runs = {};  ///< For each program.
  WriteDifference difference = {};
  /// For each program, the trace that `debug_write` repeats, and the cell's index in it.
  std::array<std::shared_ptr<const diff::TracedRun>, 2> traces = {};
  std::array<std::size_t, 2> trace_indices = {};

  /// Returns the index of the run of the named write, or else of the last run that has the row.
  std::size_t get_shown_run() const {
    if (difference.names_write()) return difference.get_run();
    return traces[1] ? 1 : 0;
  }
  /// Returns null unless `difference` names a write.
  const CellWrite* find_named_write() const;
  /// Returns the frame of the named write's line, or of its caller for a generator. May be null.
  const StackFrame* find_named_frame() const;
};

struct WriteFindings {
  std::string step_name = {};
  /// Of the cells with a differing write, one that no other is shown to precede. If there is none,
  /// the first cell.
  CellFinding first = {};
  std::vector<CellFinding> others = {};  ///< The other cells that have a differing write.
  /// The change to `first` by the routine of the named write, or else by the first that changes it.
  std::optional<RoutineLabel> routine = {};
  std::array<std::string, 2> routine_values = {};
  std::vector<std::array<std::string, 2>> inputs = {};
  /// Why the logs have no stacks, if they have none: a missing debugger, for example.
  std::optional<Error> failure = {};
};

/// Runs the programs of `search`, several times if necessary. Throws the errors of the programs.
WriteFindings find_writes(const WriteSearch& search);
/// Runs a program again, and stops an interactive debugger at the named write, or else at the
/// first. Returns when the user quits the debugger.
void debug_write(const WriteSearch& search, const CellFinding& finding);

/// If `find_writes` or `debug_write` started this process, replays `recording` for it and returns
/// true.
bool replay_for_debugger(const Recording& recording, const Catalog& catalog);

/// Returns the report of `findings`, and sets the keys of `debug --json` in `json`.
std::vector<Report> create_write_reports(const WriteFindings& findings, Json& json);

}  // namespace mka
