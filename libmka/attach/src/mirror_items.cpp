// Collects the addresses of a table's items, and the keys that its containers provide.

#include <algorithm>
#include <array>
#include <ranges>

#include "mirror.hpp"

namespace mka::attached {

/// Collects the items of one table, from each owner's container in turn.
class Mirror::Collector final : public layout::ItemSink {
 public:
  Collector(Mirror& mirror, std::size_t table)
      : items(mirror.tables_[table].items),
        mirror_(mirror),
        table_index_(table),
        described_(mirror.definition_.tables[table]),
        source_(*described_.source),
        is_sharing_list_(described_.owner &&
                         mirror.definition_.tables[*described_.owner].sharing_list == table),
        needs_key_(source_.key && (!source_.key->get || source_.is_unordered)) {}

  ItemList::Writer items;

  /// Returns whether every owner's list is known to be empty without a visit.
  bool has_no_items() const { return is_sharing_list_ && mirror_.sharing_.empty(); }

  void collect(void* owner) {
    if (!is_sharing_list_) {
      source_.visit(owner, *this);
    } else if (std::uint32_t* number = mirror_.sharing_.assign_number(owner)) {
      items.add(number, 1, 0);
    }
    if (!mirror_.keyed_items_.empty()) add_keyed_items();
    mirror_.first_rows_.push_back(static_cast<std::uint32_t>(items.size()));
  }

  void add(void* first, std::size_t count, std::size_t stride) override {
    if (count == 0 || should_skip_item(first)) return;
    if (!needs_key_) return items.add(first, count, stride);
    if (!source_.key->get)
      layout::throw_usage_error("an item was added without a key to a table that has a given_key");
    for (std::size_t index = 0; index < count; ++index) {
      void* item = static_cast<std::byte*>(first) + index * stride;
      add_keyed(source_.key->get(item, mirror_.scratch_), item);
    }
  }

  void add_each(std::span<void* const> batch) override {
    if (needs_key_) return ItemSink::add_each(batch);
    if (items.try_repeat(batch)) return;
    if (!std::ranges::contains(batch, nullptr)) return items.add_each(batch);
    for (void* const& item : batch) {
      if (!should_skip_item(item)) items.add_each({&item, 1});
    }
  }

  void add_keyed(const layout::Datum& key, void* item) override {
    if (should_skip_item(item)) return;
    if (!source_.key)
      layout::throw_usage_error("an item was added with a key to a table that has no key");
    std::uint64_t raw = key.raw & get_cell_mask(source_.key->type);
    if (is_pooled(source_.key->type)) {
      raw = StringPool::compute_cell(key.contents);
      mirror_.strings_->add(raw, key.contents);
    }
    if (const auto target = described_.targets[described_.key_column])
      raw = mirror_.pointer_to_link(*target, key.pointer);
    mirror_.keyed_items_.emplace_back(raw, item);
  }

  void add_keyed_run(const std::byte* keys, std::size_t key_width, void* first, std::size_t count,
                     std::size_t stride) override {
    if (!needs_key_ || source_.is_unordered || !mirror_.keyed_items_.empty() ||
        key_width != get_cell_width(source_.key->type))
      return ItemSink::add_keyed_run(keys, key_width, first, count, stride);
    const RowRange range{items.size(), items.size() + count};
    items.add(first, count, stride);
    if (mirror_.keys_.empty() && get_key_cells().has_cells(range, keys)) return;
    copy_repeated_keys(range.first);
    dispatch_on_width(key_width, [&]<class Key>(Key /*type*/) {
      const auto load_key = [keys](std::size_t index) {
        return load_cell(keys, sizeof(Key), index);
      };
      mirror_.keys_.append_range(std::views::iota(std::size_t{0}, count) |
                                 std::views::transform(load_key));
    });
  }

  std::span<void* const> predict_items() const override { return items.get_previous_items(); }

  void add_owner(const void* owner, const void* object, bool is_unique) override {
    if (!is_unique && described_.sharing_list)
      mirror_.sharing_.add_owner(owner, object, *source_.shared_type, table_index_);
  }

  bool must_be_restorable() const override {
    return mirror_.definition_.is_restorable && mirror_.capture_point_ != CapturePoint::within_step;
  }

 private:
  const MirrorColumn& get_key_cells() const {
    return mirror_.get_column({table_index_, described_.key_column});
  }

  /// Starts `keys_` with the first `count` keys, which it omits while they equal the last
  /// capture's.
  void copy_repeated_keys(std::size_t count) {
    if (!mirror_.keys_.empty() || count == 0) return;
    get_key_cells().read_all(mirror_.keys_);
    mirror_.keys_.resize(count);
  }

  void add_keyed_items() {
    copy_repeated_keys(items.size());
    auto& keyed = mirror_.keyed_items_;
    constexpr auto get_key = &std::pair<std::uint64_t, void*>::first;
    if (source_.is_unordered && source_.has_repeated_keys) {
      std::ranges::stable_sort(keyed, {}, get_key);
    } else if (source_.is_unordered) {
      std::ranges::sort(keyed, {}, get_key);
    }
    for (const auto& [key, item] : keyed) {
      mirror_.keys_.push_back(key);
      items.add_each({&item, 1});
    }
    keyed.clear();
  }

  bool should_skip_item(const void* item) const {
    if (item != nullptr || mirror_.capture_point_ == CapturePoint::within_step)
      return item == nullptr;
    layout::throw_usage_error("the container has a null pointer",
                              "Describe it with mka::items, and skip null pointers");
  }

  Mirror& mirror_;
  std::size_t table_index_;
  const DescribedTable& described_;
  const layout::Table& source_;
  bool is_sharing_list_;
  bool needs_key_;  // The rows cannot be listed without their keys.
};

/// Replaces the table's items, and fills `first_rows_`. It fills `keys_` if the containers provide
/// keys, unless they equal the first keys of the last capture.
void Mirror::collect_items(std::size_t table, void* game) {
  MirrorTable& mirrored = tables_[table];
  const DescribedTable& described = definition_.tables[table];
  keys_.clear();
  keyed_items_.clear();
  first_rows_.assign(1, 0);
  Collector collector(*this, table);
  try {
    if (!described.owner) collector.collect(game);
    const std::size_t owner_count =
        described.owner && !collector.has_no_items() ? tables_[*described.owner].items.size() : 0;
    std::array<void*, rows_per_block> scratch;
    for (std::size_t first = 0; first < owner_count; first += rows_per_block) {
      const auto block = std::span(scratch).first(std::min(rows_per_block, owner_count - first));
      for (void* owner : tables_[*described.owner].items.get_addresses(first, block))
        collector.collect(owner);
    }
  } catch (const std::exception& error) {
    mirrored.items = {};
    rethrow_with_location(
        schema().tables[table].name +
            (described.owner ? " of " + format_row(*described.owner, first_rows_.size() - 1) : ""),
        error);
  }
  const layout::Table& source = *described.source;
  if (source.shared_type != nullptr ||
      (source.has_custom_rebuild && (collector.has_const_item || !described.is_keyed())))
    mirrored.may_have_constants = true;
  mirrored.has_moved_items = collector.items.finish() || reads_all_cells_;
  if (mirrored.has_moved_items) mirrored.address_index.invalidate();
}

}  // namespace mka::attached
