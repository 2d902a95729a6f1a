#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/rules.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/simulation.hpp>
#include <mka/state/probe.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

namespace core {
class WorldCore;
}

/// A simulation that runs on the MKA engine.
class World final : public Simulation {
 public:
  /// Starts a new game with `seed`, and runs its start routines.
  World(std::shared_ptr<const Rules> rules, std::uint64_t seed, const WorldOptions& options = {});
  /// Loads a copy of `state`, whose schema must equal that of `rules`. Throws `ErrorKind::damaged`
  /// if `state` fails validation.
  World(std::shared_ptr<const Rules> rules, const StateView& state,
        const WorldOptions& options = {});
  World(World&&) noexcept;
  World& operator=(World&&) noexcept;
  ~World() override;

  const std::shared_ptr<const Rules>& rules() const;
  const Definition& definition() const override { return *rules(); }
  const Clock& clock() const override;
  const Digest& digest() const override;

  std::shared_ptr<const KeptState> keep() override;
  void restore(const StateView& state) override;

  /// Returns a read-only accessor, such as `Read<Column>`, which is valid until the next step or
  /// restore.
  template <class Accessor>
  Accessor get() const {
    static_assert(is_access_allowed(Role::query, false, Accessor::access) &&
                      !get_traits(Accessor::access).requires_routine,
                  "from outside, a world's state can only be read");
    std::vector<AccessRequirement> requirements;
    Accessor::declare_access(requirements);
    const std::vector<void*> bindings = bind_requirements(requirements);
    return Accessor({nullptr, bindings.data()});
  }
  /// Returns the cells of the local column `Column`, for a user interface to read and write.
  template <class Column>
  std::span<typename Column::Value> local() {
    static_assert(Column::local, "only a local column can be written from outside");
    const ColumnRef column_ref = schema().column_named(Column::Owner::table_name, Column::name);
    return {reinterpret_cast<typename Column::Value*>(get_local_cells(column_ref)),
            rows(column_ref.table)};
  }

  std::span<const Command> ask_bots() override;
  void run_queries(StepObserver* observer = nullptr) override;
  std::optional<BrokenInvariant> check_invariants() override;

  void enable_diagnostics() override;
  const WriteLog* get_write_log() const override;
  const Profile& profile() const override;
  /// Returns the size in bytes of the arena that stores the fixed and dynamic tables.
  std::size_t get_arena_bytes() const;
  Workers& workers() const override;

  const Identity& identity() const override;
  const Schema& schema() const override;
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  friend class Frames;
  explicit World(std::unique_ptr<core::WorldCore> core);

  Probe& get_probe() const override;
  std::span<const Outcome> run_step(std::span<const Command> commands,
                                    StepObserver* observer) override;
  std::vector<void*> bind_requirements(const std::vector<AccessRequirement>& requirements) const;
  std::byte* get_local_cells(ColumnRef column);

  std::unique_ptr<core::WorldCore> core_;
};

}  // namespace mka
