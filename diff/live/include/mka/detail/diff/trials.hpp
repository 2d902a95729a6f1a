#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The trials of an audit, which the text of a desync names as its cause.

namespace mka {

/// A perturbation of a replay that must not change its results: see `list_trials`. `new_process` is
/// the control: if it fails, the other trials prove nothing.
enum class Trial : std::uint8_t {
  new_process,
  rehash,
  nan,
  second_game,
  queries,
  bots,
  invariants,
  reload,
  late_join,
  rollback,
  schedule,
  threads,
  locale,
  environment,
  clock,
  cores,
  maths,
  new_game,
  recording,  ///< Compares the baseline run with the recorded fingerprints.
};

struct TrialInfo {
  Trial value;
  std::string_view name;
  std::string_view method;
  std::string_view likely_causes;  ///< The typical bugs that make this trial fail.
};
/// Returns all trials, in the order in which an audit attributes a difference to them.
std::span<const TrialInfo> list_trials();
const TrialInfo& get_trial_info(Trial trial);
/// Returns the trial called `name`. Throws `ErrorKind::usage`, with a list of the trials, if there
/// is none.
Trial get_trial_by_name(std::string_view name);

}  // namespace mka
