#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/internal/state/unset_cells.hpp>
#include <mka/simulation.hpp>
#include <mka/state/rows.hpp>
#include <vector>

namespace mka::migrate {

/// Finds the row of a loaded game for each row of its input state.
///
/// A row is matched within the container of its owner's match: by its key, or else by its position.
/// A container that sorts its items may have changed their positions, as a multimap does when the
/// enum of its keys is reordered. Its rows are matched by their contents, and equal ones in order.
class LoadedRows {
 public:
  /// `stored` and `unset` determine which cells of `state` were loaded into `game`.
  LoadedRows(const StateView& state, const Schema& stored, const UnsetCells& unset,
             const Simulation& game)
      : state_(state), stored_(stored), unset_(unset), game_(game) {}

  /// Returns the game's row, or `no_row`, for each row of `table`.
  const std::vector<std::size_t>& get_matches(std::size_t table);
  /// Returns the cells of `column` in the input state, with pointers remapped to the game's rows.
  std::vector<std::uint64_t> read_input_cells(ColumnRef column);

 private:
  bool is_matched_by_contents(std::size_t table) const;
  std::vector<std::size_t> list_identifying_columns(std::size_t table) const;
  std::vector<RowKey> make_keys(const StateView& view, std::size_t table);

  const StateView& state_;
  const Schema& stored_;
  const UnsetCells& unset_;
  const Simulation& game_;
  std::map<std::size_t, std::vector<std::size_t>> matches_;
};

}  // namespace mka::migrate
