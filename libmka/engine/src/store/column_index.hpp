#pragma once

#include <cstdint>
#include <vector>

#include "store/column_store.hpp"
#include "store/sorted_rows.hpp"

namespace mka::core {

/// The reverse index of a reference column: sorted pairs of target id and member id, where the
/// member is the entity whose cell refers to the target. It also applies the column's delete rule.
class ColumnIndex {
 public:
  ColumnIndex(ColumnStore& column, EntityTable& target);

  ColumnStore& get_column() const { return column_; }
  SortedRows& get_pairs() { return pairs_; }

  /// Indexes the column's writes. The delete rule applies immediately to a cell with a stale id.
  void apply_writes();
  /// These two apply the cascade or clear rule to the members that refer to the deleted `target`.
  void destroy_members(std::uint64_t target) const;
  void clear_members(std::uint64_t target);
  void remove_member(std::uint64_t member) { retarget_member(member, 0); }
  void rebuild();

 private:
  std::uint64_t get_target(std::size_t row) const;
  void retarget_member(std::uint64_t member, std::uint64_t target);

  ColumnStore& column_;
  EntityTable& members_;
  EntityTable& targets_;
  SortedRows pairs_{0};
  std::vector<std::uint64_t> target_by_slot_;
};

}  // namespace mka::core
