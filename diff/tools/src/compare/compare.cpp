// Compares two runs state by state. Equal fingerprints settle a state. Otherwise the hashes of the
// paired columns decide, so a tick costs time in proportion to the number of columns, whatever is
// ignored. Only the first divergent state is analyzed.

#include <algorithm>
#include <format>
#include <map>
#include <memory>
#include <mka/diff/compare.hpp>
#include <mka/internal/text.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "compare/analyze_difference.hpp"
#include "compare/column_pairing.hpp"
#include "compare/compared_run.hpp"

namespace mka {
namespace {

using namespace diff;

constexpr std::size_t max_suggested_columns = 40;

/// Returns whether `code` is 128 plus a signal, as a game's crash handler may pass to `exit`.
bool is_signal_code(int code) { return code > 128 && code < 160; }

WatchPosition get_watch_position(const ComparedRun& run) {
  return {run.get_state().watch_number, run.get_state().step, run.get_identity().game};
}

class LockstepComparison {
 public:
  LockstepComparison(const std::array<ComparedSide, 2>& sides, const CompareOptions& options)
      : options_(options),
        unmatched_names_(options.ignored_names),
        leader_(std::holds_alternative<SourcePtr>(sides[0]) ? 1 : 0) {
    // An invalid recording is rejected before a program starts.
    for (const std::size_t side : {0U, 1U}) {
      if (const auto* file = std::get_if<SourcePtr>(&sides[side]))
        runs_[side] = open_recording_run(*file);
    }
    for (const std::size_t side : {0U, 1U}) {
      if (const auto* command = std::get_if<std::string>(&sides[side]))
        runs_[side] = start_program_run(side_names[side], *command, options);
    }
  }

  ProgramComparison compare() && {
    try {
      compare_states();
    } catch (const Error& error) {
      if (!result_.desync) throw;
      result_.interruption = error;
    }
    require_matched_names();
    for (const auto& run : runs_) run->require_no_late_rewind();
    return std::move(result_);
  }

 private:
  const RunState& get_state(std::size_t side) const { return runs_[side]->get_state(); }

  void compare_states() {
    advance_both_runs();
    skip_to_common_start();
    while (!has_ended_[0] && !has_ended_[1]) {
      if (!compare_current_states()) return;
      result_.is_stopped_early = result_.tick_count == options_.tick_count;
      if (result_.is_stopped_early) return;
      if (options_.on_progress)
        options_.on_progress(result_.tick_count, options_.tick_count.value_or(0));
      advance_both_runs();
    }
    if (!result_.desync) update_positions();
    check_ends();
  }

  void advance_run(std::size_t side, const ComparedRun* leader) {
    ComparedRun& run = *runs_[side];
    // A run that throws has ended too.
    has_ended_[side] = true;
    has_ended_[side] = !run.advance(leader);
    if (has_ended_[side] || !run.get_state().is_initial) return;
    result_.builds[side] = run.get_identity().build;
    match_ignored_names(run.get_schema());
  }

  void advance_both_runs() {
    for (const auto& run : runs_) run->resume();
    advance_run(leader_, nullptr);
    advance_run(1 - leader_, has_ended_[leader_] ? nullptr : runs_[leader_].get());
  }

  /// A recording that was cut starts after the other side does.
  void skip_to_common_start() {
    if (get_state(0).step == get_state(1).step) return;
    const std::size_t earlier = get_state(0).step < get_state(1).step ? 0 : 1;
    if (!options_.tick_count) result_.started_later = 1 - earlier;
    while (!has_ended_[earlier] && get_state(earlier).watch_number == 1 &&
           get_state(earlier).step < get_state(1 - earlier).step)
      advance_run(earlier, nullptr);
  }

  void update_positions() {
    result_.positions = {get_watch_position(*runs_[0]), get_watch_position(*runs_[1])};
  }

  /// Returns whether the comparison continues.
  bool compare_current_states() {
    const RunState& a = get_state(0);
    const RunState& b = get_state(1);
    if (!result_.desync) update_positions();
    if (a.watch_number != b.watch_number || a.step != b.step) return report_other_watches();
    const bool is_initial = a.is_initial || b.is_initial;
    if (is_initial) add_pairing();
    if (!is_initial) ++result_.tick_count;
    if (a.fingerprint == b.fingerprint) return true;

    WatchPairing& pairing = pairings_.at(a.watch_number);
    const auto differing =
        std::ranges::stable_partition(pairing.equal_pairs, [&](const auto& pair) {
          return runs_[0]->get_column_hash(pair[0]) == runs_[1]->get_column_hash(pair[1]);
        });
    if (!result_.desync && (!differing.empty() || pairing.columns.is_complete())) {
      result_.desync = analyze_difference({runs_[0].get(), runs_[1].get()}, pairing.columns);
      if (!options_.continues) return false;
    }
    for (const ColumnPair& pair : differing) add_first_difference(pair[0]);
    pairing.equal_pairs.erase(differing.begin(), differing.end());
    return true;
  }

  /// Returns false, since the later states of the runs do not correspond either.
  bool report_other_watches() {
    if (result_.desync) {
      throw Error(ErrorKind::game,
                  std::format("side a went on to {}, and side b to {}", runs_[0]->format_position(),
                              runs_[1]->format_position()));
    }
    if (!get_state(0).is_initial) ++result_.tick_count;
    result_.desync = Desync{.runs = {side_names[0], side_names[1]},
                            .step = std::max(get_state(0).step, get_state(1).step),
                            .calendar = Calendar::make_tick_calendar(),
                            .notes = {{NoteKind::other_watches}}};
    return false;
  }

  void add_first_difference(ColumnRef column) {
    const Schema& schema = runs_[0]->get_schema();
    FirstDifference difference{schema.tables[column.table].get_stable_name(),
                               schema[column].get_stable_name(), get_watch_position(*runs_[0])};
    if (listed_differences_
            .emplace(difference.position.watch_name, difference.table, difference.column)
            .second)
      result_.first_differences.push_back(std::move(difference));
  }

  void add_pairing() {
    std::erase_if(pairings_, [&](const auto& entry) {
      return !runs_[0]->is_watch_open(entry.first) && !runs_[1]->is_watch_open(entry.first);
    });
    ColumnPairing columns =
        pair_shared_columns(runs_[0]->get_schema(), runs_[1]->get_schema(), options_.ignored_names);
    require_compared_values(columns);
    for (const UnsharedColumn& column : columns.unshared_columns) {
      if (listed_unshared_columns_.insert(column).second)
        result_.unshared_columns.push_back(column);
    }
    for (const std::string& name : columns.ignored_columns) {
      if (listed_ignored_columns_.insert(name).second) result_.ignored_columns.push_back(name);
    }
    std::vector<ColumnPair> pairs = columns.pairs;
    pairings_[get_state(0).watch_number] = {std::move(columns), std::move(pairs)};
  }

  void require_compared_values(const ColumnPairing& columns) const {
    const std::string& name_a = runs_[0]->get_identity().game;
    const std::string& name_b = runs_[1]->get_identity().game;
    if (name_a != name_b && !columns.unshared_columns.empty()) {
      throw Error(
          ErrorKind::incompatible,
          std::format("side a is the game '{}' and side b is '{}', and their columns differ",
                      name_a, name_b),
          "Compare two runs of one game");
    }
    if (!columns.has_shared_values) {
      throw Error(ErrorKind::incompatible, std::format("the sides share no column of '{}'", name_a),
                  "Describe the same members on both sides, with the same names and types");
    }
    if (!columns.has_compared_values) {
      throw Error(ErrorKind::usage,
                  std::format("every column of '{}' that the sides share is ignored", name_a),
                  "Ignore fewer columns");
    }
  }

  void check_ends() {
    for (const std::size_t side : {0U, 1U}) result_.exit_codes[side] = runs_[side]->get_exit_code();
    if (has_ended_[0] != has_ended_[1]) result_.ended_first = has_ended_[0] ? 0 : 1;
    for (const std::size_t side : {0U, 1U}) {
      const std::optional<int> code = result_.exit_codes[side];
      if (!code || code == options_.exit_code.value_or(0)) continue;
      if (!options_.exit_code && code == result_.exit_codes[1 - side] && !is_signal_code(*code))
        continue;
      throw Error(ErrorKind::system,
                  std::format("program '{}' ended with exit code {} after {}", side_names[side],
                              *code, runs_[side]->format_position()),
                  options_.exit_code
                      ? std::format("The expected exit code is {}", *options_.exit_code)
                      : "Run it alone. If it is meant to end so, specify that exit code");
    }
    if (options_.tick_count && !result_.ended_first) {
      throw Error(ErrorKind::usage,
                  std::format("both sides end after {}, and {} were requested",
                              format_quantity(result_.tick_count, "tick"), *options_.tick_count),
                  "Request fewer steps");
    }
  }

  void match_ignored_names(const Schema& schema) {
    std::erase_if(unmatched_names_,
                  [&](const std::string& name) { return covers_any_column(name, schema); });
    if (unmatched_names_.empty()) return;
    for (const ColumnRef column : list_column_refs(schema)) {
      if (!get_traits(schema.tables[column.table].kind).is_bookkeeping)
        known_columns_.insert(schema.format_column_name(column));
    }
  }

  /// A name may belong to a later watch, so the runs continue until each name has a match.
  void require_matched_names() {
    for (const std::size_t side : {1 - leader_, leader_}) {
      try {
        while (!unmatched_names_.empty() && !has_ended_[side]) advance_run(side, nullptr);
      } catch (const Error&) {
        continue;  // This run has no further watch, and the unmatched name is the error to report.
      }
    }
    if (unmatched_names_.empty()) return;
    throw Error(
        ErrorKind::usage,
        std::format("neither side has a table or column '{}' to ignore", unmatched_names_.front()),
        "The columns are: " + format_list(known_columns_, max_suggested_columns));
  }

  struct WatchPairing {
    ColumnPairing columns;
    std::vector<ColumnPair> equal_pairs;  ///< Those that have not differed yet.
  };

  const CompareOptions& options_;
  std::vector<std::string> unmatched_names_;  // Ignored names that no schema has had so far.
  std::set<std::string> known_columns_;       // For the error about an unmatched name.
  std::size_t leader_;                        // A program, if there is one.
  std::array<std::unique_ptr<ComparedRun>, 2> runs_;
  std::array<bool, 2> has_ended_ = {};
  std::map<std::uint64_t, WatchPairing> pairings_;  // By watch number.
  std::set<UnsharedColumn> listed_unshared_columns_;
  std::set<std::string> listed_ignored_columns_;
  std::set<std::tuple<std::string, std::string, std::string>> listed_differences_;
  ProgramComparison result_;
};

}  // namespace

ProgramComparison compare_programs(const std::array<ComparedSide, 2>& sides,
                                   const CompareOptions& options) {
  if (options.tick_count == 0U)
    throw Error(ErrorKind::usage, "CompareOptions::tick_count is 0", "Request at least 1 tick");
  if (options.tick_count && options.exit_code) {
    throw Error(ErrorKind::usage,
                std::format("the exit code {} cannot be checked, since the programs are stopped "
                            "after {}",
                            *options.exit_code, format_quantity(*options.tick_count, "tick")),
                "Specify either the number of steps or the exit code");
  }
  return LockstepComparison(sides, options).compare();
}

}  // namespace mka
