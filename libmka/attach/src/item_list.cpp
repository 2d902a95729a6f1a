#include "item_list.hpp"

#include <algorithm>
#include <array>
#include <mka/detail/attach/layout.hpp>
#include <mka/state/schema.hpp>
#include <string>
#include <utility>

namespace mka::attached {
namespace {

// Up to this many runs, a linear search is faster than the hash index.
constexpr std::size_t max_linear_search_runs = 4;

std::uintptr_t to_uintptr(const void* item) { return reinterpret_cast<std::uintptr_t>(item); }

}  // namespace

void ItemList::Writer::require_capacity(std::size_t count) const {
  if (count > max_rows - size_)
    layout::throw_usage_error("it has more than " + std::to_string(max_rows) + " items");
}

void ItemList::Writer::add(void* first, std::size_t count, std::size_t stride) {
  require_capacity(count);
  if (size_ > 0 && run_count_ == 0) {
    for (std::size_t index = 0; index < count; ++index)
      add_each(std::array<void*, 1>{static_cast<std::byte*>(first) + index * stride});
    return;
  }
  std::vector<Run>& runs = list_.runs_;
  const Run* const last = run_count_ > 0 ? &runs[run_count_ - 1] : nullptr;
  const bool extends_last_run =
      last != nullptr && stride == last->stride &&
      to_uintptr(first) == to_uintptr(last->first) + (size_ - last->first_row) * stride;
  if (count > 0 && !extends_last_run) {
    const Run run{static_cast<std::byte*>(first), static_cast<std::uint32_t>(size_),
                  static_cast<std::uint32_t>(stride)};
    if (run_count_ == runs.size()) runs.emplace_back();
    has_changed_ = std::exchange(runs[run_count_++], run) != run || has_changed_;
  }
  size_ += count;
}

std::span<void* const> ItemList::Writer::get_previous_items() const {
  if (!list_.addresses_) return {};
  return std::span(*list_.addresses_).subspan(std::min(size_, list_.addresses_->size()));
}

bool ItemList::Writer::try_repeat(std::span<void* const> items) {
  if (!list_.addresses_ || run_count_ > 0 || !addresses_.empty()) return false;
  const auto previous = get_previous_items();
  if (items.size() > previous.size() || !std::ranges::equal(items, previous.first(items.size())))
    return false;
  size_ += items.size();
  return true;
}

void ItemList::Writer::add_each(std::span<void* const> items) {
  if (try_repeat(items)) return;
  require_capacity(items.size());
  if (addresses_.empty()) {
    addresses_.reserve(std::max(size_, list_.size_) + items.size());
    if (run_count_ > 0) {
      ItemList runs;
      runs.runs_.assign_range(std::span(list_.runs_).first(run_count_));
      runs.size_ = size_;
      addresses_.resize(size_);
      runs.get_addresses(0, addresses_);
      run_count_ = 0;
    } else if (size_ > 0) {
      addresses_.assign_range(std::span(*list_.addresses_).first(size_));
    }
  }
  addresses_.append_range(items);
  size_ += items.size();
}

bool ItemList::Writer::finish() {
  has_changed_ = has_changed_ || !addresses_.empty() || size_ != list_.size_ ||
                 run_count_ != list_.runs_.size();
  if (run_count_ > 0 || size_ == 0) {
    list_.addresses_.reset();
  } else if (has_changed_) {
    if (addresses_.empty()) addresses_.assign_range(std::span(*list_.addresses_).first(size_));
    list_.addresses_ = std::make_shared<const std::vector<void*>>(std::move(addresses_));
  }
  list_.runs_.resize(run_count_);
  list_.size_ = size_;
  return has_changed_;
}

std::size_t ItemList::get_run_index(std::size_t row) const {
  return static_cast<std::size_t>(
             std::ranges::upper_bound(runs_, row, std::less(), &Run::first_row) - runs_.begin()) -
         1;
}

ItemList::Run ItemList::get_run(std::size_t row) const {
  const Run& run = runs_[get_run_index(row)];
  return {run.first + (row - run.first_row) * run.stride, static_cast<std::uint32_t>(row),
          run.stride};
}

std::optional<ItemList::Run> ItemList::find_run(RowRange range) const {
  if (addresses_ || range.end > get_run_end(get_run_index(range.first))) return std::nullopt;
  return get_run(range.first);
}

std::span<void* const> ItemList::get_addresses(std::size_t first_row,
                                               std::span<void*> scratch) const {
  if (addresses_) return std::span(*addresses_).subspan(first_row, scratch.size());
  const std::size_t end = first_row + scratch.size();
  for (std::size_t row = first_row, index = get_run_index(row); row < end; ++index) {
    const Run run = runs_[index];
    for (const std::size_t run_end = std::min(end, get_run_end(index)); row < run_end; ++row)
      scratch[row - first_row] = run.first + (row - run.first_row) * run.stride;
  }
  return scratch;
}

std::vector<std::uint64_t> ItemList::list_identities() const {
  std::vector<void*> scratch(size_);
  std::vector<std::uint64_t> identities(size_);
  std::ranges::transform(get_addresses(0, scratch), identities.begin(), to_uintptr);
  return identities;
}

std::optional<std::size_t> AddressIndex::find_row(const ItemList& list, const void* item) {
  if (list.addresses_ || list.runs_.size() > max_linear_search_runs) {
    if (!is_valid_) {
      rows_.reset(list.size());
      std::size_t row = 0;
      for (const std::uint64_t address : list.list_identities()) rows_.insert(address, row++);
      is_valid_ = true;
    }
    return rows_.find(to_uintptr(item));
  }
  for (std::size_t index = 0; index < list.runs_.size(); ++index) {
    const ItemList::Run& run = list.runs_[index];
    const std::uintptr_t offset = to_uintptr(item) - to_uintptr(run.first);
    if (offset == 0) return run.first_row;
    if (run.stride == 0 || offset % run.stride != 0) continue;
    if (offset / run.stride < list.get_run_end(index) - run.first_row)
      return run.first_row + offset / run.stride;
  }
  return std::nullopt;
}

}  // namespace mka::attached
