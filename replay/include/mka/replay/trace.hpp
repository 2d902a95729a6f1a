#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mka/replay/verify.hpp>
#include <mka/state/rows.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// Identifies a cell independently of its row's current index.
struct TracedCell {
  ColumnRef column;
  /// An entity id, the keys of a keyed row, or a row index. A key prefix of a list or map selects
  /// the cell in each of the owner's items.
  std::vector<std::uint64_t> key;
};

/// Returns the cell of `column` in `row`, which is a row index in the current state, a name, or an
/// id such as "12v3" that need not exist yet. Throws `ErrorKind::usage` for any other `row`.
TracedCell resolve_traced_cell(const StateView& state, ColumnRef column, std::string_view row);
/// Returns whether `cell` selects all of an owner's items.
bool is_collection_cell(const Schema& schema, const TracedCell& cell);

/// Raw values by row. A row that does not exist has no entry.
using CellValues = std::map<RowIdentity, std::uint64_t>;
CellValues values_of(const StateView& state, const TracedCell& cell);

struct TracedChange {
  std::uint64_t step = 0;
  std::optional<std::uint64_t> before;
  std::optional<std::uint64_t> after;
  Action action;                     ///< The action that wrote the cell.
  const Command* command = nullptr;  ///< Set if the action is a command handler.
  RowIdentity row = {};
  std::optional<std::string> before_text = {};  ///< As `cell_text` formats `before`.
  std::optional<std::string> after_text = {};
  std::string writer = {};  ///< A label such as "part move" or "command buy of player 2".
  std::string role = {};    ///< Empty unless one routine wrote the cell, as is `routine_name`.
  std::string routine_name = {};
};

/// Returns a label such as "system growth" or "the engine (regrouping)".
std::string format_action(const Simulation& world, const Action& action);

/// Replays to the state `to`, and calls `on_change` for each change of `cell`. Stops after a
/// divergent step and returns it, since later values would differ from the recorded game's.
std::optional<Divergence> trace_cell_changes(
    Player& player, const TracedCell& cell, std::uint64_t to,
    const std::function<void(const TracedChange&)>& on_change,
    const ProgressCallback& on_progress = {});

}  // namespace mka
