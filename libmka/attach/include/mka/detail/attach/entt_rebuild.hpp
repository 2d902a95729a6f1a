#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <entt/entity/registry.hpp>
#include <functional>
#include <mka/detail/attach/containers.hpp>
#include <mka/detail/attach/entt_checks.hpp>
#include <mka/state/view.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Gives the storages of an EnTT registry their saved contents and order. A load starts from an
// empty registry. A restore destroys and creates only the entities and components that differ.
// Where ids and slots are only rearranged, a separate storage holds the contents, so that no
// listener fires.

namespace mka::detail::ecs {

/// The item type of a table that has only a key column.
struct NoFields {};
inline constexpr NoFields no_fields;

[[noreturn]] inline void throw_row_error(std::size_t row, const std::string& cause) {
  layout::throw_usage_error("row " + std::to_string(row) + " " + cause, "Use an older save");
}

/// The free slots of an in-place storage, in order of reuse. A load stores them in the registry's
/// context until it knows the storage's component count.
struct Holes {
  std::vector<std::uint32_t> slots;
};

/// Actions that a load runs after it has added all components. Stored in the registry's context.
struct DeferredActions {
  std::vector<std::function<void()>> actions;
  /// These run after `actions`, whose listeners reorder groups and fill reactive storages.
  std::vector<std::function<void()>> order_actions;
};

/// Returns the key of each row of `saved`, which must be a live entity of `registry`.
template <class Registry>
auto read_entities(const Registry& registry, const SavedItems& saved) {
  std::vector<typename Registry::entity_type> entities(saved.size());
  for (std::size_t row = 0; row < saved.size(); ++row) {
    entities[row] = saved.key<typename Registry::entity_type>(row);
    if (!registry.valid(entities[row])) throw_row_error(row, "belongs to no live entity");
  }
  return entities;
}

template <class Registry>
using PlainIdStorage =
    entt::basic_storage<typename Registry::entity_type, typename Registry::entity_type,
                        typename Registry::allocator_type>;

/// Appends each key of `saved` to `ids`. Throws if one is invalid or in use.
template <class Ids>
void append_ids(Ids& ids, const SavedItems& saved) {
  for (std::size_t row = 0; row < saved.size(); ++row) {
    const auto entity = saved.key<typename Ids::entity_type>(row);
    if (ids.generate(entity) != entity)
      throw_row_error(row, "has an entity id that is invalid or already in use");
  }
}

/// Makes the keys of `saved` the live entities of `registry`, and forgets the released ids.
template <class Registry>
void rebuild_live_ids(Registry& registry, const SavedItems& saved) {
  using Entity = typename Registry::entity_type;
  StartState& start = get_start_state(registry);
  start.verified_end = start.first_index;
  // A failed load may have left deferred actions in the context.
  registry.ctx().template erase<DeferredActions>();
  if (!saved.get_rows().find_current_count()) registry.clear();
  auto& ids = registry.template storage<Entity>();
  PlainIdStorage<Registry> saved_ids(ids.get_allocator());
  saved_ids.reserve(saved.size());
  append_ids(saved_ids, saved);
  std::vector<Entity> removed;
  for (const Entity entity : std::span(ids.data(), ids.free_list())) {
    if (!saved_ids.contains(entity)) removed.push_back(entity);
  }
  for (const Entity entity : removed) {
    if (registry.valid(entity)) registry.destroy(entity);
  }
  for (const Entity entity : std::span(saved_ids.data(), saved_ids.size())) {
    if (!registry.valid(entity)) (void)registry.create(entity);
  }
  saved_ids.start_from(static_cast<Entity>(start.first_index));
  saved_ids.swap(ids);
}

template <class Registry>
void rebuild_released_ids(Registry& registry, const SavedItems& saved) {
  PlainIdStorage<Registry>& ids = registry.template storage<typename Registry::entity_type>();
  const std::size_t live_count = ids.free_list();
  append_ids(ids, saved);
  ids.free_list(live_count);
}

/// Returns the slot of each of `row_count` components in an in-place storage that has `holes`.
template <class Entity>
std::vector<std::size_t> list_component_slots(std::size_t row_count, const Holes& holes) {
  const std::size_t size = row_count + holes.slots.size();
  if (size > entt::entt_traits<Entity>::entity_mask)
    layout::throw_usage_error(
        "its " + std::to_string(size) + " slots exceed the range of entity ids",
        "Use an older save");
  std::vector<bool> is_hole(size);
  for (const std::size_t slot : holes.slots) {
    if (slot >= size || is_hole[slot])
      layout::throw_usage_error("free slot " + std::to_string(slot) +
                                    " is a duplicate or out of range [0, " + std::to_string(size) +
                                    ")",
                                "Use an older save");
    is_hole[slot] = true;
  }
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < size; ++slot) {
    if (!is_hole[slot]) slots.push_back(slot);
  }
  return slots;
}

/// Builds the free list of the in-place `storage`, whose components are all in their saved `slots`.
/// The next components then get the other `slots`, and only `holes` remain free. EnTT reuses the
/// most recently freed slot, so this fills every free slot with a placeholder, and erases those in
/// reverse order of reuse.
template <class Storage>
void restore_free_slots(Storage& storage, const std::vector<std::size_t>& slots,
                        const Holes& holes) {
  using Entity = typename Storage::entity_type;
  entt::basic_storage<typename Storage::element_type, Entity, typename Storage::allocator_type>
      plain(storage.get_allocator());
  plain.swap(storage);
  const std::size_t size = slots.size() + holes.slots.size();
  const std::size_t filled_size = (std::max)(size, plain.size());
  std::vector<bool> is_placeholder(filled_size);
  for (std::size_t index = 0; plain.free_list() < plain.size() || plain.size() < filled_size;
       ++index) {
    const auto placeholder = static_cast<Entity>(index);
    if (plain.current(placeholder) != entt::to_version(static_cast<Entity>(entt::tombstone)))
      continue;
    plain.emplace(placeholder);
    is_placeholder[plain.index(placeholder)] = true;
  }
  const auto erase_placeholder = [&](std::size_t slot) {
    if (is_placeholder[slot]) plain.erase(plain.data()[slot]);
  };
  for (std::size_t slot = size; slot < filled_size; ++slot) erase_placeholder(slot);
  plain.compact();
  std::for_each(holes.slots.rbegin(), holes.slots.rend(), erase_placeholder);
  std::for_each(slots.rbegin(), slots.rend(), erase_placeholder);
  plain.swap(storage);
}

/// Adds the component of `row` to `entity`.
template <class Storage>
void add_component(Storage& storage, typename Storage::entity_type entity, const SavedItems& saved,
                   std::size_t row) {
  using Component = typename Storage::element_type;
  if (storage.contains(entity))
    throw_row_error(row, "belongs to an entity that has this component already");
  if constexpr (std::is_move_constructible_v<Component> && !std::is_empty_v<Component>) {
    Component component{};
    saved.fill(row, component);
    storage.emplace(entity, std::move(component));
    if (storage.on_construct().empty()) return;
  } else {
    storage.emplace(entity);
  }
  // The saved values override any changes that a listener made.
  if constexpr (!std::is_empty_v<Component>) {
    if (storage.contains(entity)) saved.fill(row, storage.get(entity));
  }
}

/// Swaps the components of `storage` into `order`. A group reorders the storages that it owns as
/// other components are added. The saved order has the group's members first, as it requires.
template <class Storage, class Entity>
void sort_components(Storage& storage, const std::vector<Entity>& order) {
  // If a listener has added or removed components, the saved order no longer applies.
  const bool has_same_entities =
      storage.size() == order.size() &&
      std::ranges::all_of(order, [&](Entity entity) { return storage.contains(entity); });
  for (std::size_t slot = 0; slot < order.size() && has_same_entities; ++slot) {
    if (storage.data()[slot] != order[slot])
      storage.swap_elements(storage.data()[slot], order[slot]);
  }
}

template <class Registry, class Storage>
void rebuild_components(Registry& registry, Storage& storage, const SavedItems& saved) {
  using Entity = typename Registry::entity_type;
  constexpr bool is_in_place = Storage::storage_policy == entt::deletion_policy::in_place;
  const layout::StoredRows& rows = saved.get_rows();
  std::vector<Entity> entities = read_entities(registry, saved);
  Holes holes;
  std::vector<std::size_t> slots;
  if constexpr (is_in_place) {
    holes = std::move(registry.ctx().template emplace<Holes>());
    registry.ctx().template erase<Holes>();
    slots = list_component_slots<Entity>(entities.size(), holes);
  }

  // This also removes what a listener has added while earlier components were loaded.
  std::vector<bool> is_retained(entities.size());
  std::vector<Entity> removed(storage.data(), storage.data() + storage.size());
  for (std::size_t row = 0; row < entities.size(); ++row) {
    if (!rows.has_source(row) || !storage.contains(entities[row])) continue;
    const std::size_t slot = storage.index(entities[row]);
    is_retained[row] = !is_in_place || slot == slots[row];
    if (is_retained[row]) removed[slot] = entt::tombstone;
  }
  for (const Entity entity : removed) {
    if (entity != entt::tombstone) storage.remove(entity);
  }
  if constexpr (is_in_place) restore_free_slots(storage, slots, holes);

  for (std::size_t row = 0; row < entities.size(); ++row) {
    if (!is_retained[row] || !storage.contains(entities[row])) {
      add_component(storage, entities[row], saved, row);
    } else if constexpr (!std::is_empty_v<typename Storage::element_type>) {
      rows.update(row, std::addressof(storage.get(entities[row])));
    }
  }
  if constexpr (!is_in_place) {
    registry.ctx().template emplace<DeferredActions>().actions.emplace_back(
        [&storage, order = std::move(entities)] { sort_components(storage, order); });
  }
}

template <class Registry>
void run_deferred_actions(Registry& registry, const Declarations& declarations) {
  const DeferredActions deferred = std::move(registry.ctx().template emplace<DeferredActions>());
  registry.ctx().template erase<DeferredActions>();
  for (const auto& action : deferred.actions) action();
  for (const auto& action : deferred.order_actions) action();
  // An undeclared reactive storage was empty when the state was saved.
  for (auto [id, storage] : registry.storage()) {
    if (is_reactive(storage.info()) && !is_declared_storage(declarations, id)) storage.clear();
  }
}

/// Adds the entities in the slots `range` of `storage`, with its components if it has any.
template <class Storage>
void add_slots(const Storage& storage, RowRange range, layout::ItemSink& sink) {
  using Component = typename Storage::value_type;
  using Entity = typename Storage::entity_type;
  for (std::size_t first = range.first; first < range.end;) {
    std::size_t end = range.end;
    void* items = layout::to_void_pointer(&no_fields);
    std::size_t stride = 0;
    if constexpr (!std::is_void_v<Component> && !std::is_empty_v<Component>) {
      constexpr std::size_t page_size = entt::component_traits<Component, Entity>::page_size;
      end = (std::min)(end, (first / page_size + 1) * page_size);
      items = layout::to_void_pointer(std::to_address(storage.raw()[first / page_size]) +
                                      first % page_size);
      stride = sizeof(Component);
    }
    const Entity* const keys = storage.data() + first;
    std::size_t count = end - first;
    if constexpr (Storage::storage_policy == entt::deletion_policy::in_place)
      count = static_cast<std::size_t>(std::find(keys, keys + count, entt::tombstone) - keys);
    sink.add_keyed_run(reinterpret_cast<const std::byte*>(keys), sizeof(Entity), items, count,
                       stride);
    first += std::max<std::size_t>(count, 1);
  }
}

}  // namespace mka::detail::ecs
