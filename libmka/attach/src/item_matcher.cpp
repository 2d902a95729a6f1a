#include "item_matcher.hpp"

#include <algorithm>
#include <cstdint>
#include <format>
#include <map>
#include <mka/detail/state/string_pool.hpp>
#include <mka/state/rows.hpp>
#include <string>
#include <utility>

#include "row_index.hpp"

namespace mka::attached {
namespace {

/// Collects a container's current items and keys, in its iteration order.
struct ItemCollector final : layout::ItemSink {
  explicit ItemCollector(bool should_collect_keys) : collects_keys(should_collect_keys) {}

  void add(void* first, std::size_t count, std::size_t stride) override {
    for (std::size_t index = 0; index < count && first != nullptr; ++index)
      items.push_back(static_cast<std::byte*>(first) + index * stride);
  }
  void add_each(std::span<void* const> batch) override {
    std::ranges::remove_copy(batch, std::back_inserter(items), nullptr);
  }
  void add_keyed(const layout::Datum& key, void* item) override {
    if (item == nullptr) return;
    items.push_back(item);
    if (!collects_keys) return;
    keys.resize(items.size());
    keys.back() = {
        key.contents.empty() ? key.raw : StringPool::compute_cell(key.contents), {}, key.pointer};
  }
  void add_keyed_run(const std::byte* run_keys, std::size_t key_width, void* first,
                     std::size_t count, std::size_t stride) override {
    collects_keys ? ItemSink::add_keyed_run(run_keys, key_width, first, count, stride)
                  : add(first, count, stride);
  }

  bool collects_keys;
  std::vector<void*> items;
  std::vector<layout::Datum> keys;
};

/// Returns `items` in the order of the rows in `range` with equal values, ignoring pointers. Equal
/// items retain their order. If a row matches no item, returns `items` unchanged.
std::vector<void*> match_by_values(const ItemMatcher& matcher, RowRange range,
                                   std::vector<void*> items) {
  const auto& [described, table, state, unset, read_datum] = matcher;
  std::vector<std::vector<std::uint64_t>> item_values(items.size());
  std::vector<std::vector<std::uint64_t>> row_values(items.size());
  std::string scratch;
  for (std::size_t index = described.first_field;
       index < state.schema().tables[table].columns.size(); ++index) {
    const layout::Column* column = described.find_source_column(index);
    if (column == nullptr || !column->get || !column->set || described.targets[index] ||
        unset.columns.contains({table, index})) {
      continue;
    }
    const auto to_cell = [&](const layout::Datum& value) {
      return is_pooled(column->type) ? StringPool::compute_cell(value.contents)
                                     : value.raw & get_cell_mask(column->type);
    };
    for (std::size_t item = 0; item < items.size(); ++item) {
      item_values[item].push_back(to_cell(column->get(items[item], scratch)));
      row_values[item].push_back(to_cell(read_datum(index, range.first + item)));
    }
  }
  std::multimap<std::vector<std::uint64_t>, void*> items_by_values;
  for (std::size_t item = 0; item < items.size(); ++item)
    items_by_values.emplace(std::move(item_values[item]), items[item]);
  std::vector<void*> matches;
  for (const auto& values : row_values) {
    const auto match = items_by_values.lower_bound(values);
    if (match == items_by_values.end() || match->first != values) return items;
    matches.push_back(match->second);
    items_by_values.erase(match);
  }
  return matches;
}

}  // namespace

std::vector<void*> list_items(const layout::Table& source, void* owner) {
  ItemCollector collector(false);
  source.visit(owner, collector);
  return std::move(collector.items);
}

std::vector<void*> ItemMatcher::match(RowRange range, void* owner) const {
  const layout::Table& source = *described.source;
  const bool is_matched_by_key = source.key && (source.is_unordered || source.derives_order);
  ItemCollector current(is_matched_by_key);
  source.visit(owner, current);
  if (current.items.size() != range.size()) {
    layout::throw_usage_error(std::format("the game has {} items where {} were saved",
                                          current.items.size(), range.size()),
                              "Describe the container with a rebuild function");
  }
  // A sorted container has another order than the save if the enum of its keys was reordered.
  if (described.is_struct_set()) return match_by_values(*this, range, std::move(current.items));
  if (!is_matched_by_key) return std::move(current.items);
  current.keys.resize(range.size());

  const auto to_comparable_key = [&](const layout::Datum& key) {
    return described.is_keyed_by_pointer() ? reinterpret_cast<std::uintptr_t>(key.pointer)
                                           : key.raw & get_cell_mask(source.key->type);
  };
  const auto get_stored_key = [&](std::size_t row) {
    return to_comparable_key(read_datum(described.key_column, row));
  };
  std::vector<std::uint64_t> keys;
  std::string scratch;
  bool is_in_stored_order = true;
  for (std::size_t index = 0; index < range.size(); ++index) {
    layout::Datum key =
        source.key->get ? source.key->get(current.items[index], scratch) : current.keys[index];
    if (!key.contents.empty()) key.raw = StringPool::compute_cell(key.contents);
    keys.push_back(to_comparable_key(key));
    is_in_stored_order = is_in_stored_order && keys.back() == get_stored_key(range.first + index);
  }
  if (is_in_stored_order) return std::move(current.items);

  RowIndex indices_by_key;
  indices_by_key.reset(range.size());
  for (std::size_t index = 0; index < keys.size(); ++index)
    indices_by_key.insert(keys[index], index);
  // Items that have equal keys are adjacent. This counts the matched ones, by the first index.
  std::vector<std::size_t> matched_counts(range.size());
  std::vector<void*> items;
  for (std::size_t row = range.first; row < range.end; ++row) {
    const std::uint64_t key = get_stored_key(row);
    const auto first = indices_by_key.find(key);
    const std::size_t index = first ? *first + matched_counts[*first]++ : keys.size();
    if (index >= keys.size() || keys[index] != key) {
      layout::throw_usage_error(
          "the game has no item with " +
              format_row_identity(state, table, read_row_identity(state, table, row)),
          "Describe the container with a rebuild function");
    }
    items.push_back(current.items[index]);
  }
  return items;
}

}  // namespace mka::attached
