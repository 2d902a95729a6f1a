#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "migrate/cell_address.hpp"

namespace mka::migrate {

/// The columns, variables and relations that one migration changes to an incompatible type.
///
/// The first write with the new type adds a *staging* column or table beside the stored one, so
/// that the migration can still read the old values. `commit` replaces the stored one with it.
class TypeChanges {
 public:
  /// Returns whether the cell of this entity needs no conversion.
  using IsExempt = std::function<bool(const CellAddress& cell, std::uint64_t id)>;

  explicit TypeChanges(Snapshot& state) : state_(state) {}

  std::optional<ColumnRef> find_staging_column(ColumnRef column) const;
  std::optional<std::size_t> find_staging_table(std::size_t table) const;
  /// Each returns the staging column or table, which it adds with the given types if there is none.
  ColumnRef stage_column(ColumnRef column, const ColumnInfo& type);
  std::size_t stage_table(std::size_t table, const ColumnInfo* key, const ColumnInfo* value);

  /// Records that the cell of entity `id`, or the entries that it owns, have been converted.
  void record_conversion(const CellKey& cell, std::uint64_t id);
  /// Records that `copy` has been converted as far as `id`, both being entities of `table`.
  void record_copy(std::uint64_t id, std::uint64_t copy, const std::string& table);

  /// Throws if a value has not been converted. The tables must have no removed rows.
  void commit(const IsExempt& is_exempt);

 private:
  void commit_column(ColumnRef column, const std::set<std::uint64_t>& converted,
                     const IsExempt& is_exempt);
  void commit_table(std::size_t table, const std::set<std::uint64_t>& converted,
                    const IsExempt& is_exempt);

  Snapshot& state_;
  /// By table and column, which is empty for a keyed table: the ids that have been converted.
  std::map<std::pair<std::string, std::string>, std::set<std::uint64_t>> converted_;
};

}  // namespace mka::migrate
