#include "store/lists.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

#include "store/keyed_table.hpp"

namespace mka::core {
namespace {

constexpr std::uint64_t end_of_positions = std::uint64_t{1} << 32;
constexpr std::uint64_t min_front_capacity = 16;

const std::uint64_t* find_last_row(const KeyedTable& table, std::uint64_t owner) {
  const std::uint64_t* last = table.get_rows().find_predecessor({owner, end_of_positions});
  return last != nullptr && last[0] == owner ? last : nullptr;
}

}  // namespace

Lists::Lists(KeyedTable& table) : table_(table) { shifts_.reserve(64); }

Lists::Bounds Lists::get_bounds(std::uint64_t owner) const {
  const std::uint64_t* last = find_last_row(table_, owner);
  if (last == nullptr) return {};
  return {KeyCursor(table_.get_rows(), owner).get_position(), last[1] + 1};
}

void Lists::require_index(std::uint64_t index, Bounds list, bool is_valid) const {
  if (is_valid) return;
  throw std::out_of_range(std::format("{}: index {} is out of range for a list of size {}",
                                      table_.info.name, index, list.size()));
}

void Lists::apply_effect(const Effect& effect) {
  using Kind = Effect::Kind;
  const auto [owner, index] = effect.key;
  if (effect.kind == Kind::append) return append(owner, effect.value);
  const Bounds list = get_bounds(owner);
  switch (effect.kind) {
    case Kind::assign_item:
      if (index == list.size()) return append(owner, effect.value);
      [[fallthrough]];
    case Kind::put:
      require_index(index, list, index < list.size());
      return table_.put({owner, list.first + index}, &effect.value);
    case Kind::end_assign:
      truncate(owner, list, index);
      rebase(owner, get_bounds(owner), 0);
      return;
    case Kind::insert:
      require_index(index, list, index <= list.size());
      return insert(owner, list, index, effect.value);
    case Kind::erase:
      require_index(index, list, index < list.size());
      return erase(owner, list, index);
    case Kind::pop_front:
    case Kind::pop_back:
      if (list.size() == 0) return;
      return erase(owner, list, effect.kind == Kind::pop_front ? 0 : list.size() - 1);
    case Kind::remove:
      return remove(owner, list, effect.value);
    default:
      return truncate(owner, list, 0);
  }
}

void Lists::append(std::uint64_t owner, std::uint64_t item) {
  const std::uint64_t* last = find_last_row(table_, owner);
  std::uint64_t position = last == nullptr ? 0 : last[1] + 1;
  if (position == end_of_positions) position = rebase(owner, get_bounds(owner), 0).end;
  table_.put({owner, position}, &item);
}

void Lists::insert(std::uint64_t owner, Bounds list, std::uint64_t index, std::uint64_t item) {
  if (index == list.size()) return append(owner, item);
  if (index == 0) {
    if (list.first == 0) list = rebase(owner, list, std::max(list.size(), min_front_capacity));
    return table_.put({owner, list.first - 1}, &item);
  }
  if (list.end == end_of_positions) list = rebase(owner, list, 0);
  const std::uint64_t position = list.first + index;
  move_items(owner, {position, list.end}, position + 1);
  shifts_.push_back({owner, position + 1, 1});
  table_.put({owner, position}, &item);
}

void Lists::erase(std::uint64_t owner, Bounds list, std::uint64_t index) {
  if (index + 1 == list.size()) return truncate(owner, list, index);
  const std::uint64_t position = list.first + index;
  if (index == 0) {
    table_.erase({owner, position});
    return;
  }
  move_items(owner, {position + 1, list.end}, position);
  shifts_.push_back({owner, position + 1, -1});
}

void Lists::remove(std::uint64_t owner, Bounds list, std::uint64_t item) {
  std::uint64_t write_position = list.first;
  for (KeyCursor cursor(table_.get_rows(), owner); !cursor.is_done(); cursor.advance()) {
    const std::uint64_t value = cursor.get_value();
    if (value == item) {
      shifts_.push_back({owner, write_position + 1, -1});
      continue;
    }
    if (write_position != cursor.get_position()) table_.put({owner, write_position}, &value);
    ++write_position;
  }
  for (std::uint64_t position = write_position; position < list.end; ++position) {
    table_.erase({owner, position});
  }
  if (write_position == list.first && write_position != 0)
    shifts_.push_back({owner, 0, -static_cast<std::int64_t>(write_position)});
}

void Lists::truncate(std::uint64_t owner, Bounds list, std::uint64_t size) {
  for (std::uint64_t end = list.end; end > list.first + size; --end) {
    table_.erase({owner, end - 1});
    if (size > 0) shifts_.push_back({owner, end, -1});
  }
  // An emptied list restarts at position 0.
  if (size == 0 && list.end > 0)
    shifts_.push_back({owner, 0, -static_cast<std::int64_t>(list.end)});
}

Lists::Bounds Lists::rebase(std::uint64_t owner, Bounds list, std::uint64_t first) {
  if (first == list.first) return list;
  move_items(owner, list, first);
  shifts_.push_back({owner, 0, static_cast<std::int64_t>(first - list.first)});
  return {first, first + list.size()};
}

void Lists::move_items(std::uint64_t owner, Bounds items, std::uint64_t to) {
  for (std::uint64_t moved_count = 0; moved_count < items.size(); ++moved_count) {
    // The ranges may overlap, so the copy direction is chosen as in `memmove`.
    const std::uint64_t offset = to > items.first ? items.size() - 1 - moved_count : moved_count;
    const std::uint64_t position = items.first + offset;
    const std::uint64_t item = table_.get_rows().find({owner, position})[SortedRows::key_words];
    table_.put({owner, to + offset}, &item);
    if (position < to || position >= to + items.size()) table_.erase({owner, position});
  }
}

ListCursor::ListCursor(const KeyedTable& list, std::uint64_t owner)
    : KeyCursor(list.get_rows(), owner),
      list_(&list),
      applied_shift_count_(list.get_lists()->get_shifts().size()) {}

// The list may have changed during iteration. Applying the shifts since the last call to the next
// position finds that item's current position, so that no item is skipped or visited twice.
void ListCursor::advance() {
  const auto shifts = list_->get_lists()->get_shifts();
  if (applied_shift_count_ >= shifts.size()) return KeyCursor::advance();
  auto next = static_cast<std::int64_t>(get_position() + 1);
  for (const Lists::Shift& shift :
       shifts.subspan(std::exchange(applied_shift_count_, shifts.size()))) {
    if (shift.owner != get_key().first || static_cast<std::uint64_t>(next) < shift.from) continue;
    next = std::max<std::int64_t>(next + shift.delta, 0);
  }
  KeyCursor::operator=({list_->get_rows(), get_key().first, static_cast<std::uint64_t>(next)});
}

std::size_t get_list_size(const KeyedTable& list, std::uint64_t owner) {
  return static_cast<std::size_t>(list.get_lists()->get_bounds(owner).size());
}

std::optional<std::uint64_t> find_list_item(const KeyedTable& list, std::uint64_t owner,
                                            std::uint64_t index) {
  const KeyCursor first(list.get_rows(), owner);
  if (first.is_done() || index >= end_of_positions) return std::nullopt;
  return index == 0 ? first.get_value()
                    : find_value(list.get_rows(), {owner, first.get_position() + index});
}

std::optional<std::uint64_t> find_last_list_item(const KeyedTable& list, std::uint64_t owner) {
  const std::uint64_t* last = find_last_row(list, owner);
  return last == nullptr ? std::nullopt : std::optional(last[SortedRows::key_words]);
}

}  // namespace mka::core
