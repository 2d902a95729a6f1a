#pragma once

#include <mka/diff/desync.hpp>
#include <optional>
#include <string>
#include <vector>

// The text about a desync that a shipped game needs, for its log and its tickets. JSON and
// HTML are in <mka/diff/report.hpp>.

namespace mka {

struct Fact {
  std::string label;  ///< Empty if the line continues the previous label.
  std::string text;
};

/// Returns one sentence with the step of `desync` and its origin.
std::string headline(const Desync& desync);
/// Returns all of `desync` but its headline and notes: first what is proven, then what is likely.
/// Texts from the state are not escaped.
std::vector<Fact> facts(const Desync& desync);
/// Appends the facts about `desync.calls` to `fields`.
void add_call_facts(const Desync& desync, std::vector<Fact>& fields);
/// Returns, for example, "system 'tax' (stage 3)".
std::string label_text(const RoutineLabel& label);
/// Returns `note` as one or more sentences. It must have the arguments that its kind requires.
std::string format_note(const DesyncNote& note);
/// Returns, for example, "playing on several threads (trial threads)".
std::string format_cause(const Cause& cause);
/// Returns the warning that the rows of `tables` were aligned by a heuristic, or an empty string if
/// there are none. It omits the lists of other `tables`.
std::string format_alignment_caveat(std::vector<std::string> tables);
/// Returns `value` as it is typed, with the bits of a float.
std::string format_cell_value(Type type, const std::optional<CellValue>& value);

}  // namespace mka
