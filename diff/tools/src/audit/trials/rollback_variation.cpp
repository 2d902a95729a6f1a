// The trial `rollback`. Before a step it runs ahead, and then restores the world in place, as
// rollback netcode does. A load would reset an attached game's undescribed members, and so hide
// what the discarded steps left in them.

#include <algorithm>
#include <array>
#include <deque>
#include <mka/internal/replay/executed_steps.hpp>
#include <mka/replay/rewind.hpp>
#include <span>
#include <utility>
#include <vector>

#include "audit/trials/trial_run.hpp"

namespace mka::diff {
namespace {

constexpr std::size_t short_speculation_steps = 2;
constexpr std::size_t long_speculation_steps = 8;

class RollbackVariation final : public LoadingVariation {
 public:
  using LoadingVariation::LoadingVariation;

  void before_step() override {
    get_run().get_player().apply_replacement();
    const TrialPlan& plan = *get_run().get_options().find_plan(Trial::rollback);
    const std::uint64_t position = get_run().get_player().get_current_step();
    read_ahead(position);
    if (plan.speculation == Speculation::recorded) {
      if (!upcoming_steps_.empty()) run_and_roll_back(upcoming_steps_.front().discarded_steps);
      return;
    }
    const bool is_long = plan.positions || position % long_speculation_steps == 0;
    const std::size_t step_count = is_long ? long_speculation_steps : short_speculation_steps;
    // The order rotates, since a cache that one kind fills correctly could hide another kind's
    // effect.
    constexpr std::array kinds{Speculation::no_commands, Speculation::real_commands,
                               Speculation::repeated_commands};
    std::vector<std::vector<ExecutedStep>> branches;
    for (std::size_t index = 0; index < kinds.size(); ++index) {
      const Speculation kind = kinds[static_cast<std::size_t>((position + index) % kinds.size())];
      if (plan.speculation != Speculation::all && plan.speculation != kind) continue;
      std::vector<ExecutedStep> branch = create_branch(kind, position, step_count);
      const bool is_duplicate = std::ranges::any_of(branches, [&](const auto& earlier) {
        return std::ranges::equal(earlier, branch, {}, &ExecutedStep::commands,
                                  &ExecutedStep::commands);
      });
      if (!is_duplicate) run_and_roll_back(branches.emplace_back(std::move(branch)));
    }
  }

 private:
  struct UpcomingStep {
    ExecutedStep executed;
    /// The steps that the recorded game ran and undid between the previous step and this one.
    std::vector<ExecutedStep> discarded_steps;
  };

  /// Makes `upcoming_steps_` hold the recording's next steps after `position`.
  void read_ahead(std::uint64_t position) {
    if (!reader_) reader_.emplace(get_run().get_recording());
    std::vector<ExecutedStep> discarded_steps;
    while (true) {
      for (; !upcoming_steps_.empty() && upcoming_steps_.front().executed.step <= position;
           upcoming_steps_.pop_front()) {
        std::vector<Command>& commands = upcoming_steps_.front().executed.commands;
        if (!commands.empty()) last_commands_ = std::move(commands);
      }
      auto executed =
          upcoming_steps_.size() < long_speculation_steps ? reader_->read_next() : std::nullopt;
      if (!executed) return;
      if (executed->is_discarded) {
        discarded_steps.push_back(std::move(*executed));
      } else {
        upcoming_steps_.push_back({std::move(*executed), std::exchange(discarded_steps, {})});
      }
    }
  }

  std::vector<ExecutedStep> create_branch(Speculation kind, std::uint64_t position,
                                          std::size_t step_count) const {
    std::vector<ExecutedStep> branch;
    const std::vector<Command>* repeated_commands = &last_commands_;
    for (std::size_t index = 0; index < step_count; ++index) {
      branch.push_back({position + index + 1});
      if (kind == Speculation::repeated_commands) branch.back().commands = *repeated_commands;
      if (index >= upcoming_steps_.size()) continue;
      const std::vector<Command>& real_commands = upcoming_steps_[index].executed.commands;
      if (kind == Speculation::real_commands) branch.back().commands = real_commands;
      if (!real_commands.empty()) repeated_commands = &real_commands;
    }
    return branch;
  }

  /// Runs `branch`, whose step numbers may go back, and then restores the current state.
  void run_and_roll_back(std::span<const ExecutedStep> branch) {
    if (branch.empty()) return;
    Simulation& world = get_run().get_world();
    const auto restore_state = [&](const KeptState& state) {
      get_run().run_between_steps([&](StepObserver* /*observer*/) { world.restore(state); });
    };
    const bool has_rewinds = branch.back().step - branch.front().step + 1 != branch.size();
    Rewinder checkpoints(world, {.steps = branch.size()});
    const auto initial_state = checkpoints.at(world.clock().step);
    for (const ExecutedStep& step : branch) {
      if (step.step != world.clock().step + 1) {
        const auto state = checkpoints.at(step.step - 1);
        if (!state) break;  // It was evicted, so the recorded result may not be reproduced.
        restore_state(*state);
      }
      if (!try_step(step.commands)) {
        // A world cannot continue after a failed step.
        return get_run().load_state(world.definition().shared_from_this(), *initial_state);
      }
      if (has_rewinds) checkpoints.keep();
      get_run().send_keep_alive();
    }
    restore_state(*initial_state);
  }

  /// Returns false if the step throws. A discarded branch may fail, or pass the end of the
  /// calendar.
  bool try_step(std::span<const Command> commands) const try {
    get_run().get_world().step(commands);
    return true;
  } catch (const Error&) {
    get_run().get_observer().clear_failure();
    return false;
  }

  std::optional<ExecutedStepReader> reader_;
  std::deque<UpcomingStep> upcoming_steps_;
  std::vector<Command> last_commands_;  // Of the last completed step that had any.
};

}  // namespace

std::unique_ptr<Variation> make_rollback_variation(TrialRun& run) {
  return std::make_unique<RollbackVariation>(run);
}

}  // namespace mka::diff
