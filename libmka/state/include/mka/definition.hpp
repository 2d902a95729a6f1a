#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mka/calendar.hpp>
#include <mka/detail/state/identity.hpp>
#include <mka/detail/state/routine_info.hpp>
#include <mka/state/schema.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mka {

class Simulation;
class Snapshot;
class StateEditor;
class StateView;
class StepObserver;
struct UnsetCells;

/// The strategy for moving rows whose group key changed. All produce the same state.
enum class Regrouping : std::uint8_t { cheapest, movers_only, full_sort };

/// Execution options. None affects the result, and a game ignores those that don't apply to it.
struct WorldOptions {
  /// 0 uses every core, but only for large stages. Any other count applies to every stage, so that
  /// a determinism check exercises the threads on a small world too.
  unsigned threads = 0;
  /// A seed for shuffling each stage's systems and batches, which must not affect the result.
  std::optional<std::uint64_t> schedule = {};
  bool profile = false;
  /// Observes the engine's game code, except in a step that is passed another observer. Attached
  /// games ignore it. It must outlive the game.
  StepObserver* observer = nullptr;
  Regrouping regrouping = Regrouping::cheapest;
};

/// Receives the `position` that a long operation has reached, and the `end` position at which it
/// finishes, or 0 if that is unknown. Both are step numbers unless the operation names another
/// unit.
using ProgressCallback = std::function<void(std::uint64_t position, std::uint64_t end)>;

struct SettingInfo {
  std::string name;
  std::string default_value;
  std::string allowed;  ///< For display: "1 to 50", or "day, week or month".
  std::string help;
};

/// An empty `column` means the table itself. An empty `new_name` lets its data be dropped.
struct Rename {
  std::string table;  ///< For a column, the table's current name.
  std::string column;
  std::string new_name;
};

/// A named row that the game no longer has, and its replacement. An empty `new_name` lets the row
/// be dropped.
struct RowSuccessor {
  std::string table;  ///< The table's current name.
  std::string old_name;
  std::string new_name;
};

/// Says what the numbers of a column, or the indices of an array, meant in saves that have no names
/// for them. An empty `column` means the rows of the table.
struct FormerNumbering {
  std::string table;
  std::string column;
  EnumNames names;  ///< Empty if each number means what it does now, as entries were only appended.
};

/// Converts a state of `from_version` to the next state version.
struct Migration {
  std::uint32_t from_version = 1;
  std::string summary;
  std::function<void(StateEditor&)> apply;
};

struct TableOptions {
  std::size_t rows = 0;  ///< A fixed table's rows, or a dynamic table's first capacity.
  bool archive = false;
  bool frozen = false;  ///< For a relation: created at the start, then immutable.
  /// Gives a fixed table one row for each name, in place of `rows`. Old saves are matched by them.
  std::vector<std::string> names = {};
  /// For a described table: its container decides the order of its rows, as a map does.
  bool derives_order = false;
};

/// A game with its settings applied, on MKA's engine or its own: all that the tools know before it
/// runs. It is immutable, and must be owned by a `shared_ptr`.
struct Definition : std::enable_shared_from_this<Definition> {
  Identity identity;
  Schema schema;
  std::vector<TableOptions> table_options;  ///< One for each table of the schema.
  Calendar calendar;
  std::vector<SettingInfo> settings;
  std::vector<RoutineInfo> routine_infos;  ///< Those that are known before the game runs.
  /// Fused systems, as routine indices. All systems of a chain run on a batch before the next batch
  /// starts.
  std::vector<std::vector<std::size_t>> chains;
  std::vector<Rename> renames;
  std::vector<RowSuccessor> row_renames;
  std::vector<RowSuccessor> row_replacements;
  std::vector<ValueRename> value_renames;
  std::vector<FormerNumbering> former_numberings;
  std::vector<Migration> migrations;

  /// Starts a new game from `seed`.
  virtual std::unique_ptr<Simulation> create(std::uint64_t seed,
                                             const WorldOptions& options) const = 0;

  /// Returns whether `load` is supported. If not, a replay always begins at the game's start.
  virtual bool can_load() const = 0;
  /// Returns a game that continues from a copy of `state`, whose tables must equal those of
  /// `schema`.
  virtual std::unique_ptr<Simulation> load(const StateView& state,
                                           const WorldOptions& options) const = 0;
  /// Loads a migrated `state`. A game that has constructors of its own keeps their values in the
  /// cells that are `unset`; by default those cells are loaded as they are.
  virtual std::unique_ptr<Simulation> load_migrated(const StateView& state, const UnsetCells& unset,
                                                    const WorldOptions& options) const;
  /// Throws `ErrorKind::usage`, naming `operation`, unless `can_load()`.
  void require_load_support(std::string_view operation) const;
  /// Throws `ErrorKind::damaged` if `state` is from the middle of a step, and
  /// `ErrorKind::incompatible` if its tables, enums or fixed row counts differ from this game's.
  void require_compatible_state(const StateView& state) const;

  /// Returns the row of `table` that corresponds to `row` of an older release: the row with that
  /// name, or else the result of renames and replacements. `overrides` take precedence over the
  /// game's own.
  std::optional<std::size_t> find_successor_row(const TableInfo& table, std::string_view row,
                                                std::span<const RowSuccessor> overrides = {}) const;

  virtual ~Definition() = default;

 protected:
  Definition() = default;
  Definition(const Definition&) = default;
  Definition(Definition&&) = default;
  Definition& operator=(const Definition&) = default;
  Definition& operator=(Definition&&) = default;
};

}  // namespace mka
