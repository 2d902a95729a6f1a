#include <algorithm>
#include <format>
#include <mka/replay/verify.hpp>

namespace mka {
namespace {

/// Returns the keyframe step nearest to where `shard` would end if all shards had equal lengths.
std::uint64_t compute_shard_end(const Recording& recording, StepRange range, Shard shard) {
  if (shard.index == 0) return range.from;
  const std::uint64_t ideal_end = range.from + range.get_step_count() * shard.index / shard.count;
  const auto& keyframes = recording.get_keyframes();
  const std::size_t before = recording.get_keyframe_index(ideal_end);
  const std::uint64_t low = std::max(range.from, keyframes[before].step);
  const std::uint64_t high =
      before + 1 < keyframes.size() ? std::min(range.to, keyframes[before + 1].step) : range.to;
  return ideal_end - low < high - ideal_end ? low : high;
}

void verify_keyframes(const Recording& recording, StepRange range) {
  const std::size_t last = recording.get_keyframe_index(range.to);
  std::size_t index = recording.get_keyframe_index(range.from);
  // A keyframe belongs to the range that ends at it, except for the recording's start.
  if (range.from != recording.get_first_step()) ++index;
  for (std::optional<Save> save; index <= last; ++index) {
    recording.verify_keyframe(index);
    save = recording.open_keyframe(index, save ? &*save : nullptr);
  }
}

}  // namespace

void require_steps(const Recording& recording) {
  if (recording.get_first_step() != recording.get_last_step()) return;
  throw Error(ErrorKind::damaged, "the recording has no steps to verify",
              {"Record at least one step", Advice::record}, recording.get_name());
}

void require_step_range(const Recording& recording, StepRange range) {
  for (const std::uint64_t step : {range.from, range.to}) {
    if (step >= recording.get_first_step() && step <= recording.get_last_step()) continue;
    const Calendar& calendar = recording.get_start_clock().calendar;
    throw Error(ErrorKind::usage, std::format("the recording has no step {}", step),
                std::format("It runs from {} to {}", recording.get_start_clock().format_step(),
                            calendar.format_step(recording.get_last_step())),
                recording.get_name());
  }
  if (range.from <= range.to) return;
  throw Error(ErrorKind::usage,
              std::format("the step range starts at step {}, after its end at step {}", range.from,
                          range.to));
}

StepRange compute_shard_range(const Recording& recording, StepRange range, Shard shard) {
  require_step_range(recording, range);
  if (shard.index < 1 || shard.index > shard.count || shard.count > max_shards) {
    throw Error(ErrorKind::usage, std::format("there is no shard {}/{}", shard.index, shard.count));
  }
  return {compute_shard_end(recording, range, {shard.index - 1, shard.count}),
          compute_shard_end(recording, range, shard)};
}

Verification verify(Player& player, StepRange range, const ProgressCallback& on_progress) {
  require_step_range(player.get_recording(), range);
  require_step_range(player.get_recording(), {player.get_current_step(), range.from});
  Verification result{.divergence = player.find_start_divergence()};
  try {
    while (true) {
      if (result.passed()) player.apply_replacement();
      result.step = player.get_current_step();
      result.fingerprint = player.world().digest().fingerprint;
      result.checked_step_count = result.step - std::min(result.step, range.from);
      if (on_progress) on_progress(result.step, range.to);
      if (result.passed() && result.step >= range.from) {
        result.broken_invariant = player.check_invariants();
      }
      if (!result.passed()) return result;
      if (result.step == range.to) break;
      result.divergence = player.step();
    }
    verify_keyframes(player.get_recording(), range);
  } catch (const Error& error) {
    result.error = error.with_file(player.get_recording().get_name());
  }
  return result;
}

Error make_divergence_error(const Player& player, const Divergence& divergence) {
  std::string cause = std::format("the replay diverged at {}: ",
                                  player.world().clock().calendar.format_step(divergence.step));
  if (divergence.command_index) {
    const Command& command = player.get_replayed_step().commands[*divergence.command_index];
    const Outcome recorded = player.get_replayed_step().outcomes[*divergence.command_index];
    cause +=
        std::format("the command {} (player {}, sequence {}) was {} when recorded, and {} here",
                    player.world().schema().commands[command.kind].name, command.player,
                    command.sequence, get_outcome_name(recorded),
                    get_outcome_name(player.get_outcomes()[*divergence.command_index]));
  } else {
    cause += std::format("its fingerprint is {}, and {} was recorded",
                         hash_text(divergence.replayed_fingerprint),
                         hash_text(divergence.recorded_fingerprint));
  }
  return {ErrorKind::game,
          cause,
          {"Bisect it to locate the divergence", Advice::bisect},
          player.get_recording().get_name()};
}

Error make_invariant_error(const BrokenInvariant& broken, const Clock& clock) {
  return {ErrorKind::game,
          std::format("the invariant {} is broken at {}{}{}", broken.name, clock.format_step(),
                      broken.detail.empty() ? "" : ": ", broken.detail),
          {"Shrink a recording of it to the fewest steps and commands", Advice::shrink}};
}

}  // namespace mka
