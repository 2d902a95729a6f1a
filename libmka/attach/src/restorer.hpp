#pragma once

#include <format>
#include <functional>
#include <mka/error.hpp>
#include <mka/internal/checkpoint_builder.hpp>
#include <optional>
#include <string>
#include <vector>

#include "restore.hpp"
#include "shared_objects.hpp"
#include "start_rows.hpp"

namespace mka::attached {

/// Writes a state to a game's structs, in two passes. The first writes values and rebuilds
/// containers, during which items may move. The second sets the pointers, once their targets have
/// their final addresses.
///
/// A load *fills* each item, and rebuilds each container. A restore follows a `RestorePlan`: it
/// *updates* the items that have a source, and fills only the others.
class Restorer {
 public:
  Restorer(const RestoreTarget& target, const StateView& state, const UnsetCells& unset,
           std::optional<RestorePlan> plan);

  void write_state();

 private:
  class Rows;
  /// One container of the game.
  struct Container {
    std::size_t table = 0;
    std::size_t owner_row = 0;
    void* owner = nullptr;
    /// The mirror's rows for it, if the plan's sources may be used.
    std::optional<RowRange> sources = {};
  };
  /// An error whose message already contains its table or cell.
  struct LocatedError : Error {
    using Error::Error;
  };

  const TableInfo& get_table_info(std::size_t table) const { return state_.schema().tables[table]; }
  RowRange get_row_range(std::size_t table, std::size_t owner_row) const {
    return TableRows{first_rows_[table]}.get_range(owner_row);
  }

  template <class Work, class FormatLocation>
  static void run_with_location(const Work& work, const FormatLocation& format_location) {
    try {
      work();
    } catch (const LocatedError&) {
      throw;
    } catch (const std::exception& thrown) {
      const Error error = to_error(thrown);
      throw LocatedError(ErrorKind::incompatible,
                         std::format("{} cannot be restored: {}", format_location(), error.cause()),
                         error.next());
    }
  }

  // restore.cpp
  layout::Datum get_datum(ColumnRef column_ref, std::size_t row);
  std::shared_ptr<void> acquire_object(std::size_t table, std::size_t row,
                                       const std::shared_ptr<void>& reusable);
  void set_cell(ColumnRef column_ref, std::size_t row, void* item);
  void fill_item(std::size_t table, std::size_t row, void* item);
  void complete_load(std::size_t table, void* owner);
  bool is_new_container(std::size_t table, std::size_t owner_row) const;
  void clear_pointers(std::size_t table, void* owner);
  void rebuild_container(const Container& container);
  std::vector<void*> match_items(const Container& container);

  // restore_in_place.cpp
  Container make_planned_container(std::size_t table, std::size_t owner_row,
                                   std::optional<std::size_t> source_owner_row, void* owner) const;
  std::optional<std::vector<void*>> find_source_items(const Container& container,
                                                      bool are_addresses_stale) const;
  void update_container(const Container& container);
  void update_items(std::size_t table, std::span<const std::size_t> rows, void* const* items);
  void update_lists(std::size_t table, std::size_t row, void* item,
                    const std::vector<bool>& existing_members);
  bool update_cell(ColumnRef column_ref, std::size_t row, void* item);
  bool update_conditional_cells(std::size_t table, std::size_t row, void* item,
                                const std::vector<bool>& existing_members);

  // restore_pointers.cpp
  bool has_pointers(std::size_t table) const;
  void set_all_pointers();
  void index_target_table(std::size_t table);
  void set_pointers(const Container& container);

  const std::vector<DescribedTable>& tables_;
  RestoreTarget target_;
  const StateView& state_;
  const KeptState* checkpoint_;  // `state_`, if it is one.
  const UnsetCells& unset_;
  std::optional<RestorePlan> plan_;
  const detail::SharedStrings* shared_strings_ = nullptr;
  std::optional<StringPool> strings_;  // Read on first use, unless `shared_strings_` is set.
  std::vector<std::vector<std::uint32_t>> first_rows_;  // As in `RestorePlan`.
  std::vector<RowIndex> rows_by_link_;  // By table: from a link to a row of the mirror.
  StartRows start_rows_;
  SharedObjects shared_objects_;
  bool are_targets_indexed_ = false;
  bool are_addresses_stale_ = false;  // Code has run that may have moved the mirror's items.
  bool sets_all_pointers_ = false;    // A pointer or a target was in a rebuilt container.
};

}  // namespace mka::attached
