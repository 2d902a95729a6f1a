#pragma once

#include <cstdint>
#include <mka/replay/verify.hpp>
#include <string>

#include "frame/subcommand.hpp"

// Options and output shared by the subcommands that run a game or read a recording.

namespace mka::cli {

Parameter make_recording_parameter();
Parameter make_from_parameter();
Parameter make_to_parameter();
Parameter make_keyframes_parameter(const std::string& default_text);

/// The steps of a recording that `--from` and `--to` select.
struct StepSelection {
  StepRange step_range;
  bool includes_end = true;    ///< If set, an unfinished or corrupt file is an error.
  bool requires_steps = true;  ///< If set, a recording without steps is an error.
};
StepSelection select_step_range(const Arguments& args, const Recording& recording);
/// Call this before a subcommand succeeds. If `selection.includes_end`, throws for an unfinished or
/// corrupt end, a corrupt keyframe, or a lack of required steps. Otherwise prints corruption as a
/// warning.
void require_intact_recording(const Recording& recording, const StepSelection& selection,
                              Output& out);
/// Like `require_intact_recording`, but does not check keyframes. For subcommands that check those
/// in their own step range.
void require_intact_steps(const Recording& recording, const StepSelection& selection, Output& out);

/// Warns that the output uses the replacement of each replaced state in `step_range`.
void warn_of_replaced_states(const Recording& recording, StepRange step_range, Output& out);

/// Parses each `--set KEY=VALUE`.
Settings parse_settings(const Arguments& args);
/// Parses `--shard I/N`. Without that option, returns the shard that covers everything.
Shard parse_shard(const Arguments& args);

/// These set JSON keys, and print no text.
void set_state_keys(Output& out, const Calendar& calendar, std::uint64_t step,
                    std::uint64_t fingerprint);
void set_invariant_keys(Output& out, const BrokenInvariant& broken, std::uint64_t step);
void set_divergence_keys(Output& out, const Player& player, const Divergence& divergence);

/// Returns a callback that shows the progress through `step_range` under `label`.
ProgressCallback create_step_progress_callback(StepRange step_range, std::string label,
                                               Output& out);

/// Writes `world` to `--save`, if that option is set, and prints the result. Warns if the
/// fingerprints of the save and of `world` differ.
void save_if_requested(const Arguments& args, const Simulation& world, Output& out,
                       const SaveOptions& options = {});
/// Verifies `state` and copies it to `--save`, if that option is set. Requires no game.
void save_if_requested(const Arguments& args, const Save& state, Output& out);
/// Writes `state`, which is from a recording's change logs, to `--save`.
void save_reconstructed_state(const Arguments& args, const StateView& state, Output& out);

}  // namespace mka::cli
