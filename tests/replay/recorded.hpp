#pragma once

#include <mka/replay/recorder.hpp>
#include <mka/replay/verify.hpp>
#include <vector>

#include "libmka/small_games.hpp"
#include "replay/ledger/ledger.hpp"
#include "temporary_directory.hpp"

namespace mka::test {

/// An in-memory recording, with the expected fingerprints and offsets.
struct RecordedGame {
  std::shared_ptr<const Rules> rules;
  Bytes bytes = {};
  std::vector<std::uint64_t> fingerprints = {};  ///< Of each state, including the start.
  /// The file's size after each step and its keyframe.
  std::vector<std::uint64_t> end_offsets = {};

  Recording open_recording() const { return Recording(memory_source(bytes, "test.mkr")); }
};

/// Records `steps` steps of bot commands. The ledger has no bots, so it gets valid and invalid
/// deposits.
inline RecordedGame record_game(World& world, std::uint64_t steps,
                                std::uint64_t keyframe_interval) {
  MemorySink sink;
  Recorder recorder(sink, world, {.keyframe_interval = keyframe_interval});
  RecordedGame recorded{world.rules()};
  for (std::uint64_t step = 0;; ++step) {
    recorded.fingerprints.push_back(world.fingerprint());
    recorded.end_offsets.push_back(sink.bytes.size());
    if (step == steps) break;
    const std::array deposits{make_deposit(step % 4, 10), make_deposit(1, -5), make_deposit(2, 0)};
    const bool is_ledger = world.identity().game == "ledger";
    recorder.step(is_ledger ? std::span(deposits).first(step % 4) : world.ask_bots());
  }
  recorder.finish();
  recorded.bytes = std::move(sink.bytes);
  return recorded;
}

inline RecordedGame record_game(const std::shared_ptr<const Rules>& rules, std::uint64_t steps,
                                std::uint64_t keyframe_interval) {
  World world(rules, 1, {.threads = 1});
  return record_game(world, steps, keyframe_interval);
}

inline Verification verify_recording(const Recording& recording,
                                     const std::shared_ptr<const Definition>& rules) {
  Player player(recording, rules, {.threads = 1});
  return verify(player, {recording.get_first_step(), recording.get_last_step()});
}

}  // namespace mka::test
