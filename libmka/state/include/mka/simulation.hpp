#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/definition.hpp>
#include <mka/detail/state/call_counter.hpp>
#include <mka/detail/state/command.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

struct ChangeLog;
class KeptState;
class Probe;
class WriteLog;

enum class Phase : std::uint8_t { commands, timers, systems, changes, regrouping, fingerprint };
inline constexpr std::size_t phase_count = 6;
std::string_view get_step_phase_name(Phase phase);

/// One unit of work in a step. Equal runs produce equal sequences of actions.
struct Action {
  Phase phase = Phase::commands;
  /// An index into `Simulation::routines`, or none for the engine's own work in that phase. A
  /// system occurs twice if it deferred messages or writes to the end of its stage.
  std::optional<std::size_t> routine = {};
  bool delivery = false;    ///< True for a system's second action.
  std::size_t command = 0;  ///< For a command's handler, its index in the step's input.
  std::uint64_t draws = 0;  ///< The number of random draws.
};

/// Receives callbacks while a simulation runs game code. Pass it to `Simulation::step` for one
/// step, or as `WorldOptions::observer` for all other game code on our engine, start routines and
/// load hooks included. A `routine` is an index into `Simulation::get_routines`.
class StepObserver {
 public:
  virtual ~StepObserver() = default;

  /// Called after each action of a `step` or `run_queries` that this observer was passed to.
  /// Systems then run one at a time, each still on all threads. The state view is readable here;
  /// its `digest()` is not, so use `compute_digest`.
  virtual void on_action_end(const Action& action) = 0;

  // Only MKA's engine uses the remaining members.

  /// Calls `invoke(routine_call)`, which runs `routine`, or skips it. It is called on the thread
  /// that runs the routine, so calls may be concurrent.
  virtual void run_routine(std::size_t /*routine*/, void (*invoke)(void*), void* routine_call) {
    invoke(routine_call);
  }
  /// `routine` threw an exception, or made an invalid deferred write.
  virtual void on_routine_failure(std::size_t /*routine*/) {}
  /// The workers are about to run `batch_count` batches of `systems`.
  virtual void on_dispatch(std::span<const std::size_t> /*systems*/, std::size_t /*batch_count*/) {}
  virtual void on_batch_end() {}
  /// A start routine or load hook has ended, and `state` has its changes.
  virtual void on_setup_end(std::size_t /*routine*/, const StateView& /*state*/) {}

  /// A stage's systems run concurrently, and `on_action_end` is called for each after all end.
  bool runs_whole_stages = false;
  /// Where systems would run concurrently, the workers get the batches of one at a time.
  bool serializes_systems = false;
  /// If it has a value, the engine updates it before each action is reported: the hash of the
  /// creations and deletions that are not yet applied.
  std::optional<std::uint64_t> pending_changes_hash;
};

struct Profile {
  using Time = std::chrono::nanoseconds;
  std::uint64_t steps = 0;
  std::array<Time, phase_count> phases = {};
  std::vector<Time> stages;
  std::vector<Time> routines;  ///< Summed over threads, with the hashing of what each wrote.
  /// By stage: creating batches and checking references, before its systems run.
  std::vector<Time> preparing = {};
  /// By routine: applying a system's deferred writes and handling its messages, on one thread.
  std::vector<Time> deliveries = {};
};

struct BrokenInvariant {
  std::string name;
  std::string detail;
};

/// A running game, on MKA's engine or its own. Tools use only this interface. Between steps, its
/// const members are thread-safe.
class Simulation : public StateView {
 public:
  /// Runs one step, and returns the outcome of each of `commands`, in input order. The result is
  /// valid until the next step. An exception in game code is rethrown as `ErrorKind::game`, naming
  /// the routine and the step, and later calls throw `ErrorKind::usage`.
  std::span<const Outcome> step(std::span<const Command> commands = {},
                                StepObserver* observer = nullptr);
  bool is_in_mid_step() const final { return is_in_mid_step_; }

  virtual const Definition& definition() const = 0;
  virtual const Clock& clock() const = 0;
  /// Returns the fingerprint tree as of the last step or `synchronize`.
  virtual const Digest& digest() const = 0;
  std::uint64_t fingerprint() const {
    synchronize();
    return digest().fingerprint;
  }
  /// Returns the routines. A game with its own engine adds each part when it first ends.
  virtual const std::vector<RoutineInfo>& get_routines() const {
    return definition().routine_infos;
  }
  /// Returns the thread pool, which is idle between steps.
  virtual Workers& workers() const = 0;
  /// Empty unless `WorldOptions::profile` is set.
  virtual const Profile& profile() const = 0;

  /// Makes each later step also update the digest's buckets and the write log.
  virtual void enable_diagnostics() {}
  /// Returns the writers of the last step, or null unless diagnostics are enabled.
  virtual const WriteLog* get_write_log() const { return nullptr; }
  /// Returns the object that attributes the calls of `count_call` to this game's steps.
  CallCounter& get_call_counter() const { return call_counter_; }
  /// Enables diagnostics, and returns a log of all later changes to cells, which is filled while
  /// the caller holds it. Returns null for MKA's engine, which does not have the old values.
  virtual std::shared_ptr<ChangeLog> create_change_log() { return nullptr; }
  /// Makes `log`, from `create_change_log`, start at the state of the last capture.
  virtual void clear_change_log(ChangeLog& /*log*/) {}

  /// Returns an immutable checkpoint of the current state: see <mka/state/kept_state.hpp>. While
  /// the previous checkpoint exists, only the changes since then are copied.
  virtual std::shared_ptr<const KeptState> keep();
  /// Replaces the current state with `state`, which may be from any step and must have the game's
  /// tables. For a `KeptState`, only the differences are copied. Any other state is first copied
  /// and validated, and a rejection leaves the game unchanged. Surviving entities retain their
  /// local cells. Requires `Definition::can_load`.
  virtual void restore(const StateView& state);
  /// Returns the number of restores, by which a recorder detects a rewind or a repair.
  std::uint64_t get_restore_count() const { return restore_count_; }
  /// Declares that the last restore replaced a divergent state. A recorder then never stores it as
  /// a redo, which would discard the divergent step.
  void mark_restore_as_repair() { repair_restore_count_ = restore_count_; }
  /// Returns whether a repair has followed the first `restore_count` restores.
  bool has_repair_after(std::uint64_t restore_count) const {
    return repair_restore_count_ > restore_count;
  }

  /// Returns the commands of the game's bots for the next step, valid until the next call.
  virtual std::span<const Command> ask_bots() { return {}; }
  /// Runs the queries that the game declares for its user interface.
  virtual void run_queries(StepObserver* /*observer*/ = nullptr) {}
  virtual std::optional<BrokenInvariant> check_invariants() { return std::nullopt; }

 protected:
  bool is_synchronization_paused() const { return pause_count_ > 0; }

  bool is_in_mid_step_ = false;  ///< Stays set after a step or a restore has failed.
  std::uint64_t restore_count_ = 0;

 private:
  friend class SynchronizationPause;
  friend Probe& probe_of(Simulation& simulation);
  friend const Probe& probe_of(const Simulation& simulation);
  virtual Probe& get_probe() const = 0;
  /// Implements `step`, which has validated `commands`.
  virtual std::span<const Outcome> run_step(std::span<const Command> commands,
                                            StepObserver* observer) = 0;

  unsigned pause_count_ = 0;
  mutable CallCounter call_counter_;
  std::uint64_t counted_restore_count_ = 0;  // `restore_count_` at the last step.
  std::uint64_t repair_restore_count_ = 0;   // `restore_count_` after the last repair.
};

/// Makes `synchronize` do nothing during its lifetime. Code that runs directly after a step uses it
/// to avoid reading an attached game's structs a second time.
class SynchronizationPause {
 public:
  explicit SynchronizationPause(Simulation& simulation) : simulation_(simulation) {
    ++simulation_.pause_count_;
  }
  ~SynchronizationPause() { --simulation_.pause_count_; }
  SynchronizationPause(const SynchronizationPause&) = delete;
  SynchronizationPause& operator=(const SynchronizationPause&) = delete;

 private:
  Simulation& simulation_;
};

}  // namespace mka
