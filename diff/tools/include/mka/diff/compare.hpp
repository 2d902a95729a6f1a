#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mka/definition.hpp>
#include <mka/detail/diff/summary.hpp>
#include <mka/diff/desync.hpp>
#include <mka/error.hpp>
#include <mka/save/bytes.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace mka {

/// A command that starts a watched program, as a line for `sh` or a Windows command line; or the
/// first recording of a run.
using ComparedSide = std::variant<std::string, SourcePtr>;

struct CompareOptions {
  /// A program that reports no tick for this long has hung.
  std::chrono::seconds timeout{120};
  /// Redirects the programs' standard output to standard error.
  bool redirects_output = false;
  ProgressCallback on_progress = {};  ///< Counts ticks.
  /// Each is "TABLE" or "TABLE.COLUMN", and includes the members, elements and lists within it.
  std::vector<std::string> ignored_names = {};
  /// Continues after the first divergence, to fill `ProgramComparison::first_differences`.
  bool continues = false;
  /// Compares exactly this many ticks, and ignores how the runs start and end. It cannot be
  /// combined with `exit_code`.
  std::optional<std::uint64_t> tick_count = {};
  /// The exit code that each program must have. Without it, two programs must have the same one,
  /// and a program that is compared with a recording must have 0.
  std::optional<int> exit_code = {};
};

/// The last state of a side that was compared, or the first divergent one.
struct WatchPosition {
  std::uint64_t watch_number = 0;  ///< Counts the run's watches in order of creation, from 1.
  std::uint64_t step = 0;          ///< Within that watch.
  std::string watch_name = {};
};

/// A table or column that is not compared, since the sides describe it differently.
struct UnsharedColumn {
  enum class Reason : std::uint8_t {
    only_in_a,
    only_in_b,
    type,       ///< It has another type, points into another table, or is local on one side.
    key,        ///< Its rows, their owners or its targets are identified differently.
    numbering,  ///< Its enum values, subscripts or named rows have other numbers.
  };

  Reason reason = Reason::only_in_a;
  std::string table;
  std::string column = {};  ///< Empty for an entire table.

  friend auto operator<=>(const UnsharedColumn&, const UnsharedColumn&) = default;
};

/// The first step after which a column differs.
struct FirstDifference {
  std::string table;
  std::string column;
  WatchPosition position;
};

struct ProgramComparison {
  std::uint64_t tick_count = 0;       ///< Ticks that were compared, including divergent ones.
  std::optional<Desync> desync = {};  ///< Its `ColumnRef`s index the schema of side a.
  /// The index of the side that ended while the other had more ticks, if one did.
  std::optional<std::size_t> ended_first = {};
  std::array<std::string, 2> builds = {};
  std::array<WatchPosition, 2> positions = {};
  /// The index of a recording that lacks the other side's first steps.
  std::optional<std::size_t> started_later = {};
  bool is_stopped_early = false;                      ///< It reached `CompareOptions::tick_count`.
  std::array<std::optional<int>, 2> exit_codes = {};  ///< Of the programs that ran to their end.
  std::vector<UnsharedColumn> unshared_columns = {};
  std::vector<std::string> ignored_columns = {};  ///< As "TABLE.COLUMN".
  /// With `CompareOptions::continues`: an entry for each column that ever differs, in step order.
  std::vector<FirstDifference> first_differences = {};
  /// What ended a continued comparison after the divergence and before the end of the runs.
  std::optional<Error> interruption = {};

  bool is_identical() const { return !desync && !ended_first && !started_later; }
};

/// Compares the sides "a" and "b" tick by tick, on the columns that they share and that `options`
/// does not ignore. Programs run in lockstep, and are stopped at most 64 ticks after the first
/// divergent one.
///
/// Throws if a program reports no tick, hangs, crashes, rewinds a compared tick or has an
/// unexpected exit code; if a recording is corrupt, unfinished or has no steps; if an ignored name
/// matches no column; and if a watch has no column to compare.
ProgramComparison compare_programs(const std::array<ComparedSide, 2>& sides,
                                   const CompareOptions& options = {});

}  // namespace mka
