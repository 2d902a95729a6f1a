#pragma once

#include <memory>
#include <mka/world.hpp>
#include <mutex>
#include <span>
#include <vector>

#include "step/command_validator.hpp"
#include "step/routines.hpp"
#include "step/stages.hpp"
#include "step/timers.hpp"
#include "store/store.hpp"

namespace mka::core {

/// The implementation of `World`: it owns the components and runs the phases of a step.
class WorldCore final : public Probe {
 public:
  WorldCore(std::shared_ptr<const Rules> game, std::uint64_t seed,
            const WorldOptions& world_options);
  WorldCore(std::shared_ptr<const Rules> game, const StateView& state,
            const WorldOptions& world_options);
  /// Constructs a read-only frame from `state`, without running game code.
  WorldCore(std::shared_ptr<const Rules> game, const KeptState& state);

  std::shared_ptr<const Rules> rules;
  WorldOptions options;
  Workers workers{options.threads, options.schedule.has_value()};
  Store store;
  Routines routines{*rules, store, options};
  std::mutex binding_mutex;  ///< `World::get` is thread-safe, and may build an index.

  std::span<const Outcome> step(std::span<const Command> commands);
  void restore(const KeptState& state);

  void poke(ColumnRef column, std::size_t row, std::int64_t delta) override;
  std::span<const std::byte> get_watchpoint_memory(
      ColumnRef column, std::span<const std::uint64_t> identity) override;
  std::optional<std::uint64_t> get_watchpoint_value(
      ColumnRef column, std::span<const std::uint64_t> identity) override;
  bool changed(ColumnRef column, std::size_t row) const override;
  std::optional<std::string> rebuild_indices() override { return store.rebuild_indices(); }
  std::optional<std::size_t> find(std::size_t table, std::span<const std::uint64_t> identity,
                                  std::size_t hint) const override;

 private:
  struct DeletionEvents {
    const EntityTable* table;
    Channel* channel;
  };

  void initialize(Role role);
  void run_setup_routines(Role role);
  void update_step_context();
  template <class Work>
  void run_phase(Phase phase, const Work& work);
  void run_phases(std::span<const Command> commands);
  void run_commands(std::span<const Command> commands);
  bool run_point(Point point);
  void apply_pending_changes(std::uint64_t step);
  void drain_pending_changes(std::uint64_t step);

  TimerQueue timers_{*rules, store, routines};
  CommandValidator command_validator_{*rules};
  std::vector<std::shared_ptr<void>> handler_storage_;  // By kind of command.
  std::optional<Stages> stages_;
  std::vector<DeletionEvents> deletion_events_;
  std::vector<std::size_t> order_;
  std::vector<Outcome> outcomes_;
};

}  // namespace mka::core
