#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/state/rows.hpp>
#include <mka/state/snapshot.hpp>
#include <set>
#include <string>

namespace mka::migrate {

/// Creates, copies and deletes the entities and entries of a snapshot. Rows are only appended or
/// removed from an index, until `restore_order` compacts and sorts the tables that were touched.
class RowEditor {
 public:
  /// The rows of a dynamic or keyed table, or of an archive. One that is missing has been removed.
  using Index = std::map<RowKey, std::size_t>;

  explicit RowEditor(Snapshot& state) : state_(state) {}

  Index& get_index(std::size_t table);
  /// Returns the row of the keyed table `table` that has `key`, which it adds if there is none.
  std::size_t insert_entry(std::size_t table, RowKey key);

  /// Creates or copies an entity in a dynamic table, and returns the new id.
  std::uint64_t create_entity(std::size_t stored);
  std::uint64_t copy_entity(std::size_t table, std::uint64_t id);
  /// Schedules entity `id` for `apply_deletions`.
  void destroy_entity(std::size_t table, std::uint64_t id);
  bool is_destroyed(const std::string& table, std::uint64_t id) const;

  void apply_deletions();
  void restore_order();

 private:
  const TableInfo& get_table_info(std::size_t table) const { return state_.schema().tables[table]; }
  ColumnRef get_companion_column(std::size_t table, TableKind kind) const;
  std::size_t append_row(std::size_t table);
  void copy_row(std::size_t table, std::size_t source, std::size_t destination);
  void archive_row(std::size_t table, std::size_t row);
  template <class Visit>
  void for_each_dependent(OnDelete rule, const Visit& visit);

  Snapshot& state_;
  std::map<std::size_t, Index> indices_;
  std::map<std::string, std::set<std::uint64_t>> pending_deletions_;  // By the name of their table.
};

}  // namespace mka::migrate
