#pragma once

#include <functional>
#include <memory>
#include <mka/replay/player.hpp>
#include <optional>
#include <vector>

#include "audit/trials/trial_observer.hpp"
#include "audit/trials/variation.hpp"

namespace mka::diff {

class RunProfiler;

/// Receives each action of a step, and each action that a trial performs before it.
class ActionListener {
 public:
  virtual ~ActionListener() = default;
  virtual bool is_tracing() const = 0;
  virtual void on_action(ActionResult action_result) = 0;
};

/// A replay in a worker process, with zero or more of an audit's trials.
class TrialRun {
 public:
  TrialRun(const Recording& recording, Catalog catalog, ReplayOptions options);
  ~TrialRun();

  /// Loads or creates the game. Calls `send_keep_alive` periodically during long work.
  StartInfo start(const WorkerStart& start_options, std::function<void()> send_keep_alive);
  void step(ActionListener* listener);

  Player& get_player() { return *player_; }
  Simulation& get_world() { return player_->world(); }
  const Simulation& get_world() const { return player_->world(); }
  /// Returns the world, unless a trial substitutes another state.
  const StateView& get_state() const;
  Digest compute_state_digest(DigestMode mode) const;
  std::uint64_t compute_fingerprint() const;
  RunProfile get_profile() const;
  std::optional<RoutineLabel> find_failed_routine() const;

  // For the trials.

  const Recording& get_recording() const { return recording_; }
  const ReplayOptions& get_options() const { return options_; }
  TrialObserver& get_observer() { return observer_; }
  bool is_traced() const { return listener_ != nullptr; }
  bool has_routines(Role role) const;
  /// Creates a new definition of the recording's game.
  std::shared_ptr<const Definition> define_game();
  /// Replays to the last step, and then starts again.
  void run_earlier_game();
  void start_new_game();
  /// Destroys the current world, and continues with `state` loaded into `game`.
  void load_state(std::shared_ptr<const Definition> game, const StateView& state);
  /// Runs `work`, which calls game code between steps, without the excluded routines.
  void run_between_steps(const std::function<void(StepObserver*)>& work);
  /// Tells the caller that long work is still in progress.
  void send_keep_alive() const { send_keep_alive_(); }
  /// Reports `action` to the listener, if one is tracing.
  void report_action(const DivergenceSource& action);

 private:
  struct ActiveTrial {
    TrialPlan plan;
    std::unique_ptr<Variation> variation;
    bool is_active = true;  ///< In the current step.
  };

  void open_player();
  StartInfo describe_start() const;
  std::vector<SetupStep> list_setup_steps() const;
  void handle_action(const Action& action);
  bool requires_rehash() const;
  /// Treats all of `work` as game code, unless the game's routines run on the engine, which marks
  /// them itself.
  template <class Work>
  void run_as_game_code(const Work& work);

  const Recording& recording_;
  Catalog catalog_;
  ReplayOptions options_;
  WorkerStart start_options_;
  std::function<void()> send_keep_alive_;
  TrialObserver observer_;
  std::vector<ActiveTrial> trials_;
  std::unique_ptr<RunProfiler> profiler_;
  std::shared_ptr<const Definition> game_;
  std::optional<Player> player_;
  std::shared_ptr<const void> call_counting_;
  bool is_new_game_ = false;
  ActionListener* listener_ = nullptr;
  bool is_between_steps_ = false;
};

}  // namespace mka::diff
