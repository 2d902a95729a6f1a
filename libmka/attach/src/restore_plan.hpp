#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/kept_state.hpp>
#include <optional>
#include <set>
#include <vector>

#include "mirror.hpp"

namespace mka::attached {

/// What a checkpoint stores to identify the items of a table without relying on keys.
struct CheckpointItems {
  ItemList items;
  ObjectNumbers object_numbers;
};

/// Returns the items of `table` when `checkpoint` was created, or null if they are unknown.
const CheckpointItems* find_checkpoint_items(const KeptState& checkpoint, std::size_t table);

/// How the rows of one table in a checkpoint differ from the game's. An empty vector of flags
/// stands for one in which none is set.
struct TablePlan {
  static constexpr std::uint32_t no_source = UINT32_MAX;

  /// For each row: the game's row that is the same object. If empty, each row is its own source.
  std::vector<std::uint32_t> source_rows;
  /// For each row: whether it has no source, or it or one of its lists differs from its source.
  std::vector<std::uint8_t> changed_rows;
  std::vector<std::size_t> changed_columns;
  /// For each owner: whether its container must be rebuilt.
  std::vector<std::uint8_t> rebuilt_containers;

  std::optional<std::size_t> find_source(std::size_t row) const {
    if (source_rows.empty()) return row;
    return source_rows[row] == no_source ? std::nullopt
                                         : std::optional<std::size_t>(source_rows[row]);
  }
  bool is_changed(std::size_t row) const { return !changed_rows.empty() && changed_rows[row] != 0; }
  bool is_rebuilt(std::size_t owner) const {
    return !rebuilt_containers.empty() && rebuilt_containers[owner] != 0;
  }
};

/// What a restore must write to make the game's state that of a checkpoint.
struct RestorePlan {
  std::vector<TablePlan> tables;
  /// By table: each owner's first row in the checkpoint, and then the row count.
  std::vector<std::vector<std::uint32_t>> first_rows;
  bool reuses_items = true;  ///< If false, each table that differs is rebuilt as in a load.
};

/// Compares `target` with `mirror`, which must be a complete capture of the game. An item is not
/// reused if it differs in one of `rebuild_inputs`, the columns that rebuild functions read.
RestorePlan plan_restore(const AttachedDefinition& definition, const Mirror& mirror,
                         const KeptState& target, const std::set<ColumnRef>& rebuild_inputs,
                         bool reuses_items);

}  // namespace mka::attached
