#include <algorithm>
#include <format>
#include <mka/replay/player.hpp>
#include <mka/replay/verify.hpp>
#include <mka/save/load_game.hpp>
#include <utility>

namespace mka {

Player::Player(Recording recording, std::shared_ptr<const Definition> rules,
               const WorldOptions& options, std::uint64_t step)
    : recording_(std::move(recording)), rules_(std::move(rules)), options_(options) {
  require_replayable(recording_, *rules_);
  load_keyframe(choose_keyframe_index(step));
}

Player::Player(Recording recording, std::unique_ptr<Simulation> world, const WorldOptions& options)
    : recording_(std::move(recording)),
      rules_(world->definition().shared_from_this()),
      options_(options),
      world_(std::move(world)) {
  require_replayable(recording_, *rules_);
  require_step_range(recording_, {get_current_step(), get_current_step()});
  start_reading();
}

Simulation* Player::require_world() const {
  if (world_) return world_.get();
  throw Error(ErrorKind::usage, "the player has no state, as its last seek failed",
              "Seek to another step");
}

std::size_t Player::choose_keyframe_index(std::uint64_t step) const {
  return rules_->can_load() ? recording_.get_keyframe_index(step) : 0;
}

std::unique_ptr<Simulation> Player::open_world(std::size_t keyframe) const {
  if (!rules_->can_load() && recording_.get_first_step() == 0) {
    return rules_->create(recording_.get_start_clock().seed, options_);
  }
  rules_->require_load_support("a recording that starts after step 0");
  return load_game(*rules_, recording_.open_keyframe(keyframe),
                   {.world = options_, .is_keyframe = true})
      .simulation;
}

std::optional<Divergence> Player::find_start_divergence() const {
  const Divergence start{get_current_step(), recording_.get_start_state().fingerprint(),
                         world().fingerprint()};
  const bool is_different = start.step == recording_.get_first_step() &&
                            start.recorded_fingerprint != start.replayed_fingerprint;
  return is_different && !rules_->can_load() ? std::optional(start) : std::nullopt;
}

void Player::load_keyframe(std::size_t index) {
  // Free the old world first, so that two never exist at once.
  replace_world(nullptr);
  has_next_step_ = false;
  try {
    world_ = open_world(index);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged && !error.file().empty()) throw;
    // If a frame checksum fails, report the keyframe instead of a column's block.
    for (std::size_t chain_index = index; error.kind() == ErrorKind::damaged; --chain_index) {
      recording_.verify_keyframe(chain_index);
      if (!recording_.get_keyframes()[chain_index].is_partial) break;
    }
    throw error.with_file(recording_.get_name());
  }
  if (get_current_step() != recording_.get_keyframes()[index].step) {
    throw Error(ErrorKind::damaged,
                std::format("the keyframe at step {} contains the state of step {}",
                            recording_.get_keyframes()[index].step, get_current_step()),
                {}, recording_.get_name());
  }
  start_reading();
}

void Player::start_reading() {
  previous_digest_ = world_->digest();
  replayed_step_ = {};
  outcomes_.clear();
  reader_.emplace(recording_, get_current_step(), &rules_->schema);
  read_next_step();
}

void Player::read_next_step() {
  has_next_step_ = false;
  has_next_step_ = reader_->read_next(next_step_);
}

void Player::run_invariants() {
  Simulation& game = world();
  if (std::exchange(invariants_.has_run, true)) return;
  try {
    invariants_.broken = game.check_invariants();
  } catch (const Error& error) {
    invariants_.failure = error;
  }
}

std::optional<BrokenInvariant> Player::check_invariants() {
  run_invariants();
  if (invariants_.failure) throw Error(*invariants_.failure);
  return invariants_.broken;
}

void Player::apply_replacement() {
  const std::uint64_t step = get_current_step();
  if (!recording_.is_replaced(step) || world_->fingerprint() == recording_.get_fingerprint(step))
    return;
  const std::size_t index = recording_.get_keyframe_index(step);
  try {
    const Save state = recording_.open_keyframe(index);
    // Only a load adds and drops local columns.
    state.schema().tables == rules_->schema.tables ? world_->restore(state)
                                                   : world_->restore(*open_world(index));
  } catch (const Error& error) {
    throw error.with_file(recording_.get_name());
  }
  invariants_ = {};
}

std::optional<Divergence> Player::step(StepObserver* observer) {
  apply_replacement();
  if (!skips_invariants_) run_invariants();
  if (!has_next_step_) throw Error(ErrorKind::usage, "the recording has no more steps");
  invariants_ = {};
  compute_step_digest(previous_digest_, world_->digest(), scratch_);
  const auto outcomes = world_->step(next_step_.commands, observer);
  outcomes_.assign(outcomes.begin(), outcomes.end());
  std::swap(replayed_step_, next_step_);
  read_next_step();
  if (!replayed_step_.is_complete) return std::nullopt;

  Divergence divergence{replayed_step_.step, replayed_step_.fingerprint,
                        world_->digest().fingerprint};
  const auto mismatched = std::ranges::mismatch(outcomes_, replayed_step_.outcomes).in1;
  if (mismatched != outcomes_.end()) divergence.command_index = mismatched - outcomes_.begin();
  if (!divergence.command_index &&
      divergence.recorded_fingerprint == divergence.replayed_fingerprint)
    return std::nullopt;
  return divergence;
}

std::optional<Divergence> Player::seek(std::uint64_t target) {
  require_step_range(recording_, {target, target});
  const std::size_t keyframe = choose_keyframe_index(target);
  if (!world_ || target < get_current_step() ||
      recording_.get_keyframes()[keyframe].step > get_current_step()) {
    load_keyframe(keyframe);
  }
  if (const auto divergence = find_start_divergence()) return divergence;
  while (get_current_step() < target) {
    if (const auto divergence = step()) return divergence;
  }
  apply_replacement();
  return std::nullopt;
}

}  // namespace mka
