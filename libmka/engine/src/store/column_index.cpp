#include "store/column_index.hpp"

#include <algorithm>

#include "store/entity_table.hpp"

namespace mka::core {

ColumnIndex::ColumnIndex(ColumnStore& column, EntityTable& target)
    : column_(column), members_(*column.table->entities), targets_(target) {}

std::uint64_t ColumnIndex::get_target(std::size_t row) const {
  const std::uint64_t raw = column_.get(row);
  return column_.info->type == Type::ref ? make_id(static_cast<std::uint32_t>(raw), 1) : raw;
}

void ColumnIndex::retarget_member(std::uint64_t member, std::uint64_t target) {
  std::uint64_t& current_target = target_by_slot_[get_id_slot(member)];
  if (current_target == target) return;
  if (current_target != 0) pairs_.erase({current_target, member});
  if (target != 0) pairs_.insert({target, member});
  current_target = target;
}

void ColumnIndex::apply_writes() {
  target_by_slot_.resize(members_.get_slot_capacity());
  const OnDelete rule = column_.info->on_delete;
  column_.for_each_unindexed_row([&](std::size_t row) {
    const std::uint64_t member = members_.get_id(row);
    const std::uint64_t target = get_target(row);
    if (rule != OnDelete::keep && target != 0 && !targets_.find(target)) {
      if (rule == OnDelete::cascade) return members_.destroy(member);
      column_.set(row, 0);
    }
    retarget_member(member, get_target(row));
  });
}

void ColumnIndex::destroy_members(std::uint64_t target) const {
  for (KeyCursor cursor(pairs_, target); !cursor.is_done(); cursor.advance())
    members_.destroy(cursor.get_key().second);
}

void ColumnIndex::clear_members(std::uint64_t target) {
  for (KeyCursor cursor(pairs_, target); !cursor.is_done(); cursor.advance()) {
    if (const auto row = members_.find(cursor.get_key().second)) column_.set(*row, 0);
    retarget_member(cursor.get_key().second, 0);
  }
}

void ColumnIndex::rebuild() {
  target_by_slot_.assign(members_.get_slot_capacity(), 0);
  std::vector<Key> pairs;
  for (std::size_t row = 0; row < members_.row_count; ++row) {
    const Key pair{get_target(row), members_.get_id(row)};
    target_by_slot_[get_id_slot(pair.second)] = pair.first;
    if (pair.first != 0) pairs.push_back(pair);
  }
  std::sort(pairs.begin(), pairs.end());
  pairs_.clear();
  for (const Key pair : pairs) pairs_.insert(pair);
}

}  // namespace mka::core
