#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/internal/state/unset_cells.hpp>
#include <mka/state/rows.hpp>
#include <mka/state/view.hpp>
#include <string>
#include <utility>
#include <vector>

#include "attached_definition.hpp"

// A load overwrites the elements of an array in place, so an unset cell would retain what the
// game's start gave the element at that index. If the rows have keys, that element is an unrelated
// row.

namespace mka::attached {

/// The values that the game's start gave one item, for the columns and lists with unset cells.
struct StartRow {
  std::uint64_t key = 0;          ///< Its key's cell, or its index if the table has no key.
  std::string key_contents = {};  ///< The contents of a string key.
  /// For a new list of `std::shared_ptr`: the start's object, which may have other owners.
  std::shared_ptr<void> shared_object = {};
  /// By column index: the raw value and the contents.
  std::map<std::size_t, std::pair<std::uint64_t, std::string>> cells = {};
  /// In the order of `DescribedTable::lists`.
  std::vector<std::vector<StartRow>> lists = {};

  friend bool operator==(const StartRow&, const StartRow&) = default;
};

/// Gives the unset cells of a keyed array the values of the start's row that has the same key.
class StartRows {
 public:
  /// `first_rows` has, for each table, each owner's first row in `state` and then the row count.
  StartRows(const AttachedDefinition& definition, const StateView& state, const UnsetCells& unset,
            const std::vector<std::vector<std::uint32_t>>& first_rows)
      : tables_(definition.tables),
        language_(definition.language),
        state_(state),
        unset_(unset),
        first_rows_(first_rows) {}

  /// Returns whether `table` has keys and unset cells, and a load overwrites its items in place.
  bool is_needed(std::size_t table) const;
  /// Returns the rows of the container of `table` in `owner`. Call it before they are overwritten.
  std::vector<StartRow> read_rows(std::size_t table, void* owner) const;
  /// Writes the unset cells of the loaded container of `table` in `owner`, from `start_rows`.
  /// A row whose key is not among them gets zero, or in an array without a count the values that
  /// all `start_rows` share. Throws if those differ.
  void write_unset_cells(std::size_t table, std::size_t owner_row, void* owner,
                         const std::vector<StartRow>& start_rows) const;

 private:
  class NewRows;

  bool has_unset_cells(std::size_t table) const;
  void write_row(std::size_t table, std::size_t row, void* item, const StartRow* start) const;
  void write_new_list(std::size_t list, void* owner, const std::vector<StartRow>& start_rows) const;

  const std::vector<DescribedTable>& tables_;
  ApiLanguage language_;
  const StateView& state_;
  const UnsetCells& unset_;
  const std::vector<std::vector<std::uint32_t>>& first_rows_;
};

}  // namespace mka::attached
