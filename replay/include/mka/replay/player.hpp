#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/catalog.hpp>
#include <mka/replay/recording.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka {

/// Returns one phrase for each reason why `rules` cannot replay `recording`. Differences in
/// compiler, platform, cosmetic mods and local columns are compatible.
std::vector<std::string> find_incompatibilities(const Recording& recording,
                                                const Definition& rules);
/// Returns the reasons why the game that recorded `other` cannot replay `recording`.
std::vector<std::string> find_incompatibilities(const Recording& recording, const Recording& other);
/// Returns the reasons why `rules` cannot reproduce a run with this `identity`, `schema` and
/// `calendar`, such as a peer's.
std::vector<std::string> find_incompatibilities(const Identity& identity, const Schema& schema,
                                                const Calendar& calendar, const Definition& rules);
/// Joins the first eight `incompatibilities`, followed by the number of omitted ones.
std::string format_incompatibilities(std::vector<std::string> incompatibilities);
/// Throws `ErrorKind::incompatible`, listing the differences, unless `rules` can replay
/// `recording`.
void require_replayable(const Recording& recording, const Definition& rules);
/// Returns the definition from `catalog` that replays `recording`. Throws like
/// `require_replayable`.
std::shared_ptr<const Definition> definition_for(const Recording& recording,
                                                 const Catalog& catalog);

/// A replayed step whose fingerprint or command outcomes differ from the recorded ones.
struct Divergence {
  std::uint64_t step = 0;
  std::uint64_t recorded_fingerprint = 0;
  std::uint64_t replayed_fingerprint = 0;
  /// The index within the step of the first command whose outcome differs.
  std::optional<std::size_t> command_index = {};
};

/// Replays a recording's commands, without running bots, and compares each step with the recorded
/// result. It can continue past a divergence. The game's invariants run exactly once before each
/// step, so that an invariant with a side effect behaves the same in every tool.
class Player {
 public:
  /// Loads the last keyframe at or before `step`. If the game cannot load, creates a new game from
  /// the recorded seed. Throws `ErrorKind::incompatible` unless `rules` can replay `recording`.
  Player(Recording recording, std::shared_ptr<const Definition> rules,
         const WorldOptions& options = {}, std::uint64_t step = 0);
  /// Continues from `world`, which may be at any step of `recording`, as for a late joiner.
  Player(Recording recording, std::unique_ptr<Simulation> world, const WorldOptions& options);

  const Recording& get_recording() const { return recording_; }
  /// Returns the simulation, which may be queried between steps. Throws `ErrorKind::usage` after a
  /// failed seek.
  Simulation& world() { return *require_world(); }
  const Simulation& world() const { return *require_world(); }
  /// Continues with `world`, which must be at the current step.
  void replace_world(std::unique_ptr<Simulation> world) {
    world_ = std::move(world);
    invariants_ = {};
  }
  /// Returns a divergence if the game cannot load, is at the first step, and differs from the
  /// recorded start state.
  std::optional<Divergence> find_start_divergence() const;
  std::uint64_t get_current_step() const { return world().clock().step; }

  /// Returns the step that `step` replays next, or null at the end. The last one may be incomplete.
  const RecordedStep* get_next_step() const { return has_next_step_ ? &next_step_ : nullptr; }
  bool is_at_end() const { return get_current_step() >= recording_.get_last_step(); }

  /// Returns the first broken invariant of the current state. Use it instead of
  /// `Simulation::check_invariants`, which would run the invariants a second time.
  std::optional<BrokenInvariant> check_invariants();
  /// Makes `step` skip the invariants, as a released game does, to detect their side effects.
  void skip_invariants() { skips_invariants_ = true; }

  /// Replays the next step and returns its divergence, if any. An incomplete step never diverges.
  /// Throws `ErrorKind::usage` at the end of the recording.
  std::optional<Divergence> step(StepObserver* observer = nullptr);
  /// Restores the replacement state, if the recording has one at the current step, as after a
  /// repair. `step` and `seek` call it automatically.
  void apply_replacement();
  /// Moves to the state at step `target`, through a keyframe if that is shorter. Stops at the first
  /// divergence and returns it. Throws `ErrorKind::usage` if `target` is out of range.
  std::optional<Divergence> seek(std::uint64_t target);

  /// Returns the last replayed step as recorded. Its digest uses the world's column indices.
  const RecordedStep& get_replayed_step() const { return replayed_step_; }
  /// Returns the replayed outcomes of that step.
  std::span<const Outcome> get_outcomes() const { return outcomes_; }
  /// Returns the world's digest before that step. Unless the replay had already diverged, applying
  /// the recorded step digest to it gives the recorded digest.
  const Digest& get_previous_digest() const { return previous_digest_; }

 private:
  /// Throws if a failed seek has left no game.
  Simulation* require_world() const;
  std::size_t choose_keyframe_index(std::uint64_t step) const;
  std::unique_ptr<Simulation> open_world(std::size_t keyframe) const;
  void load_keyframe(std::size_t index);
  void start_reading();
  void read_next_step();
  void run_invariants();

  Recording recording_;
  std::shared_ptr<const Definition> rules_;
  WorldOptions options_;
  std::unique_ptr<Simulation> world_;
  std::optional<StepReader> reader_;
  RecordedStep next_step_;
  bool has_next_step_ = false;
  RecordedStep replayed_step_;
  std::vector<Outcome> outcomes_;
  Digest previous_digest_;
  StepDigest scratch_;
  /// The cached result of the invariants for the current state.
  struct InvariantResult {
    bool has_run = false;
    std::optional<BrokenInvariant> broken = {};
    std::optional<Error> failure = {};
  };
  InvariantResult invariants_ = {};
  bool skips_invariants_ = false;
};

}  // namespace mka
