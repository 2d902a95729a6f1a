#pragma once

#include <functional>
#include <memory>
#include <mka/detail/attach/values.hpp>
#include <mka/detail/platform/compiler.hpp>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Adapters that visit and rebuild a game's custom containers.

namespace mka {

/// Receives each item of a custom container: call `add(item)`, or `add(key, item)` for a table with
/// a `given_key`.
class AddItem {
 public:
  explicit AddItem(layout::ItemSink& sink) : sink_(sink) {}

  template <class Item>
  void operator()(Item& item) const {
    static_assert(!std::is_pointer_v<Item>, "add the item, not a pointer to it");
    if constexpr (std::is_const_v<Item>) sink_.has_const_item = true;
    void* const address = layout::to_void_pointer(std::addressof(item));
    sink_.add_each({&address, 1});
  }
  template <class Key, class Item>
  void operator()(const Key& key, Item& item) const {
    if constexpr (std::is_const_v<Item> && !std::is_empty_v<Item>) sink_.has_const_item = true;
    std::string scratch;
    sink_.add_keyed(layout::to_datum(key, scratch), layout::to_void_pointer(std::addressof(item)));
  }

  /// Returns the receiver of the items, which can also take many with one call.
  layout::ItemSink& get_sink() const { return sink_; }
  /// Returns whether the items are read for a state that a restorable game may load later.
  bool must_be_restorable() const { return sink_.must_be_restorable(); }

 private:
  layout::ItemSink& sink_;
};

/// The saved rows from which a `rebuild` function refills a custom container.
class SavedItems {
 public:
  explicit SavedItems(const layout::StoredRows& rows) : rows_(rows) {}

  std::size_t size() const { return rows_.size(); }
  /// Returns the key of `row` as a `V`.
  template <class V>
  V key(std::size_t row) const {
    return convert_datum<V>(rows_.get_key(row));
  }
  /// Returns the field `name` of `row`, such as a tag that selects the type of item to create.
  /// Throws `ErrorKind::usage` if `V` differs from the field's type and either is a float.
  template <class V>
  V field(std::size_t row, std::string_view name) const {
    layout::Datum datum = rows_.get_cell(row, name);
    const Type type = rows_.get_column_type(name);
    if (is_signed(type)) datum.raw = static_cast<std::uint64_t>(sign_extend(type, datum.raw));
    if (type != layout::get_cell_type<V>() &&
        (is_float(type) || is_float(layout::get_cell_type<V>()))) {
      layout::throw_usage_error(
          "the field '" + std::string(name) + "' has the type " + std::string(get_type_name(type)),
          "Read it as the type that it is described with");
    }
    return convert_datum<V>(datum);
  }
  /// Writes all fields of `row` to `item`, which must be of the type that the table describes.
  template <class Item>
  void fill(std::size_t row, Item& item) const {
    rows_.fill(row, std::addressof(item));
  }

  /// Returns the container's item that is the same object as `row`, with the row's fields written
  /// to it, or null if the item must be created. In a load it always returns null. `Item` must be
  /// the type that the table describes.
  template <class Item>
  Item* reuse(std::size_t row) const {
    return static_cast<Item*>(rows_.reuse_item(row));
  }
  /// Returns the container's items that `reuse` returns for no row, which the caller must destroy.
  /// Call it before changing the container.
  template <class Item>
  std::vector<Item*> list_removed() const {
    std::vector<Item*> removed;
    for (void* item : rows_.list_removed_items()) removed.push_back(static_cast<Item*>(item));
    return removed;
  }

  const layout::StoredRows& get_rows() const { return rows_; }

 private:
  template <class V>
  static V convert_datum(const layout::Datum& datum) {
    V value{};
    layout::from_datum(datum, value);
    return value;
  }

  const layout::StoredRows& rows_;
};

/// A custom container for `Describe::table`. Create it with `items` or `linked`.
template <class ItemType, class Visit, class Rebuild>
struct Items {
  using Item = ItemType;
  Visit visit;
  Rebuild rebuild;
  std::function<void(void* owner)> complete_load = {};  ///< As in `layout::Table`.
};

/// Describes any container: `visit(owner, add)` lists its items, and `rebuild(owner, saved)`
/// refills it in a load.
template <class Item, class Visit, class Rebuild = std::nullptr_t>
Items<Item, Visit, Rebuild> items(Visit visit, Rebuild rebuild = nullptr) {
  return {std::move(visit), std::move(rebuild)};
}

namespace layout {

/// Applies `access` to `owner`. It is a member pointer, a function of `owner` or without
/// parameters, or the address of a global.
template <class Access, class Owner>
decltype(auto) invoke_accessor(const Access& access, [[maybe_unused]] Owner& owner) {
  if constexpr (std::is_invocable_v<const Access&, Owner&>) {
    return std::invoke(access, owner);
  } else if constexpr (std::is_invocable_v<const Access&>) {
    return access();
  } else {
    static_assert(std::is_pointer_v<Access>,
                  "give a member of this struct, a getter, or the address of a global");
    return *access;
  }
}

template <class Access, class Owner>
using AccessResult =
    decltype(invoke_accessor(std::declval<const Access&>(), std::declval<Owner&>()));

/// Adds the nodes from `first` to `sink`, until `get_next` returns null or `first`. Throws for any
/// other cycle.
template <class Node, class GetNext>
void visit_linked_list(Node* first, ItemSink& sink, const GetNext& get_next) {
  // Each node's address depends on the previous node, so the last capture's are prefetched.
  constexpr std::size_t prefetch_distance = 16;
  const std::span<void* const> predicted = sink.predict_items();
  visit_in_batches(sink, [=](const auto& add) {
    std::size_t prefetch_index = prefetch_distance;
    // Brent's algorithm: a cycle returns to the marked node once `length` exceeds its length.
    for (auto [node, length] = std::pair(first, std::size_t{64}); node != nullptr; length *= 2) {
      const Node* const marked = node;
      for (std::size_t index = 0; index < length; ++index) {
        if (prefetch_index < predicted.size()) detail::prefetch(predicted[prefetch_index++]);
        add(to_void_pointer(node));
        node = get_next(node);
        if (node == nullptr || node == first) return;
        if (node == marked)
          throw_usage_error("the linked list has a cycle that excludes its first node");
      }
    }
  });
}

template <class Access, class Live>
struct Pool {
  Access slots;
  Live live;
};

}  // namespace layout

/// Describes the linked list that starts at the accessor `first`, and ends when `next` is null or
/// the first node. For a ring with a sentinel node, use `items`.
template <class First, class Node, class Rebuild = std::nullptr_t>
auto linked(First first, Node* Node::* next, Rebuild rebuild = nullptr) {
  const auto visit = [=](auto& owner, AddItem add) {
    Node* const start = layout::invoke_accessor(first, owner);
    layout::visit_linked_list(start, add.get_sink(), [next](Node* node) { return node->*next; });
  };
  return items<Node>(visit, std::move(rebuild));
}

/// Describes the elements of the array or vector `slots` for which `live`, a member or function of
/// the element, is true. Rows are keyed by slot index.
template <class Access, class Live>
layout::Pool<Access, Live> pool(Access slots, Live live) {
  return {std::move(slots), std::move(live)};
}

namespace layout {

/// The maximum size to which a load resizes a pool.
inline constexpr std::size_t max_pool_slots = std::size_t{1} << 24;

/// Writes `rows`, whose keys are slot indices, to a pool of `slot_count` slots. It first calls
/// `release(slot)` for each slot that is not the source of a row. `get_item` returns the item of a
/// row, which `is_new` unless the row has a source.
void rebuild_slots(const StoredRows& rows, std::size_t slot_count,
                   const std::function<void(std::size_t)>& release,
                   const std::function<void*(std::size_t slot, bool is_new)>& get_item);

template <class Slots, class Live>
void rebuild_pool(Slots& slots, const Live& live, const SavedItems& saved) {
  const auto release = [&](std::size_t slot) {
    if (std::invoke(live, slots[slot])) slots[slot] = {};
  };
  const auto get_item = [&](std::size_t slot, [[maybe_unused]] bool is_new) {
    if constexpr (std::is_member_object_pointer_v<Live>) {
      if (is_new) slots[slot].*live = true;
    }
    return to_void_pointer(std::addressof(slots[slot]));
  };
  rebuild_slots(saved.get_rows(), std::ranges::size(slots), release, get_item);
}

}  // namespace layout
}  // namespace mka
