#pragma once

#include <algorithm>
#include <cstddef>
#include <entt/entity/registry.hpp>
#include <functional>
#include <memory>
#include <mka/detail/attach/layout.hpp>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Finds state in an EnTT registry that a load would lose. Groups, named storages and `start_from`
// appear while the game runs, so a restorable game is checked after its start and after each step.

namespace mka::detail::ecs {

/// The storages and groups that a description has declared for one registry.
struct Declarations {
  std::set<entt::id_type> storages;  ///< The ids of the described storages.
  std::set<entt::id_type> ignored_storages;
  std::set<entt::id_type> groups;  ///< The ids of the described groups that own no component.
  std::set<entt::id_type> ignored_groups;
  bool skips_group_check = false;
};

// EnTT has no functions that list a registry's groups or return what `start_from` has set. An
// explicit instantiation may name a private member, but only for a concrete registry type.
using GroupPointer = std::shared_ptr<entt::internal::group_descriptor>;
using GroupMap = entt::dense_map<entt::id_type, GroupPointer, entt::identity, std::equal_to<>,
                                 std::allocator<std::pair<const entt::id_type, GroupPointer>>>;
using IdStorage = entt::basic_storage<entt::entity, entt::entity>;
struct GroupMapTag {
  using Member = GroupMap entt::registry::*;
  friend Member get_member_pointer(GroupMapTag /*tag*/);
};
struct IdCursorTag {
  using Member = std::size_t IdStorage::*;
  friend Member get_member_pointer(IdCursorTag /*tag*/);
};
template <class Tag, typename Tag::Member member>
struct MemberAccess {
  friend typename Tag::Member get_member_pointer(Tag /*tag*/) { return member; }
};
template struct MemberAccess<GroupMapTag, &entt::registry::groups>;
template struct MemberAccess<IdCursorTag, &IdStorage::placeholder>;

template <class Registry>
inline constexpr bool can_list_groups = std::is_base_of_v<entt::registry, Registry>;

inline const GroupMap& get_groups(const entt::registry& registry) {
  return registry.*get_member_pointer(GroupMapTag{});
}

/// Returns the index from which `registry` searches for an unused id, as `start_from` sets it.
template <class Registry>
std::size_t get_id_cursor(Registry& registry) {
  using Entity = typename Registry::entity_type;
  using Storage = entt::basic_storage<Entity, Entity, typename Registry::allocator_type>;
  Storage& ids = registry.template storage<Entity>();
  if constexpr (std::is_same_v<Storage, IdStorage>) {
    return ids.*get_member_pointer(IdCursorTag{});
  } else {
    // A move copies the cursor. Swapping the base classes then returns the ids to the registry.
    typename Storage::base_type& id_set = ids;
    Storage probe(std::move(ids));
    id_set.swap(probe);
    return static_cast<std::size_t>(entt::to_entity(probe.generate()));
  }
}

/// Returns whether `registry` has a live or released id with this `index`.
template <class Registry>
bool has_id(const Registry& registry, std::size_t index) {
  using Entity = typename Registry::entity_type;
  return registry.current(static_cast<Entity>(index)) !=
         entt::to_version(static_cast<Entity>(entt::tombstone));
}

/// The groups and id cursor of a registry after the game's start, which every load reproduces.
/// Stored in the registry's context.
struct StartState {
  std::set<entt::id_type> groups;
  std::size_t first_index = 0;   ///< The argument for `start_from` in a load.
  std::size_t verified_end = 0;  ///< Each id from `first_index` up to this index exists.
};

/// Returns the `StartState` of `registry`. The first call, which follows the start, creates it.
template <class Registry>
StartState& get_start_state(Registry& registry) {
  if (auto* existing = registry.ctx().template find<StartState>()) return *existing;
  StartState state;
  if constexpr (can_list_groups<Registry>) {
    for (const auto& [id, group] : get_groups(registry)) state.groups.insert(id);
  }
  state.first_index = state.verified_end = get_id_cursor(registry);
  while (state.first_index > 0 && has_id(registry, state.first_index - 1)) --state.first_index;
  return registry.ctx().insert_or_assign(std::move(state));
}

/// Throws unless `registry` would create the same ids after a load.
template <class Registry>
void require_reproducible_ids(Registry& registry) {
  StartState& start = get_start_state(registry);
  const std::size_t cursor = get_id_cursor(registry);
  std::size_t index = start.verified_end;
  if (cursor < start.verified_end) index = std::min(cursor, start.first_index);
  for (; index < std::max(cursor, start.first_index); ++index) {
    if (has_id(registry, index)) continue;
    layout::throw_usage_error(
        "start_from was called after the game's start, so a load would create other ids",
        "Call start_from only in the start, or pass a hint to create");
  }
  start.verified_end = std::max(cursor, start.first_index);
}

inline bool is_reactive(const entt::type_info& type) {
  return type == entt::type_id<entt::reactive>();
}

inline bool is_declared_storage(const Declarations& declarations, entt::id_type id) {
  return declarations.storages.contains(id) || declarations.ignored_storages.contains(id);
}

/// Throws if a reactive or named storage has entities and is not in `declarations`.
template <class Registry>
void require_declared_storages(const Registry& registry, const Declarations& declarations) {
  for (const auto& [id, storage] : registry.storage()) {
    const bool is_default_storage = id == storage.info().hash() && !is_reactive(storage.info());
    if (is_default_storage || storage.empty() || is_declared_storage(declarations, id)) continue;
    layout::throw_usage_error(
        "a load would lose the storage of " + std::string(storage.info().name()) + " with the id " +
            std::to_string(id),
        "Describe it with component<Type>(name, id) or entity_set<Type>(name, id), or "
        "declare ignore_storage(id) if it is not state");
  }
}

/// Throws if a load would give a group of `registry`, or a storage that it owns, another order.
inline void require_reproducible_groups(const entt::registry& registry, const StartState& start,
                                        const Declarations& declarations) {
  for (const auto& [id, group] : get_groups(registry)) {
    if (declarations.ignored_groups.contains(id)) continue;
    bool is_owning = false;
    bool is_described = declarations.groups.contains(id);
    for (const auto& [storage_id, storage] : registry.storage()) {
      if (!group->owned(storage_id)) continue;
      is_owning = true;
      is_described = is_described || declarations.storages.contains(storage_id);
    }
    if (!is_owning && !is_described) {
      layout::throw_usage_error("a load would lose the order of a group that owns no component",
                                "Describe it with group(name, entt::get<...>), or declare "
                                "ignore_group(entt::get<...>) if its order is not state");
    }
    if (!is_described || start.groups.contains(id)) continue;
    layout::throw_usage_error(
        "a group was created after the game's start, so a loaded game would lack it until its next "
        "use and could then have another order",
        "Create the group in the start, with the same call to group");
  }
}

/// For a registry whose groups cannot be listed: throws if `storage` has the listeners that a group
/// connects.
template <class Storage>
void require_no_group_listeners(Storage& storage) {
  if (storage.on_construct().empty() || storage.on_destroy().empty()) return;
  layout::throw_usage_error(
      "a group may use " + std::string(storage.info().name()) +
          ", and only the groups of an entt::registry can be checked",
      "Create each group in the start, describe those that own no component with "
      "group(name, entt::get<...>), and declare skip_group_check()");
}

/// Throws a usage error if `registry` has state that `declarations` would not restore.
template <class Registry>
void require_restorable(Registry& registry, const Declarations& declarations) {
  require_reproducible_ids(registry);
  require_declared_storages(registry, declarations);
  if constexpr (can_list_groups<Registry>) {
    if (declarations.skips_group_check) return;
    require_reproducible_groups(registry, get_start_state(registry), declarations);
  }
}

}  // namespace mka::detail::ecs
