#pragma once

#include <cstddef>
#include <cstdint>
#include <entt/entity/registry.hpp>
#include <functional>
#include <memory>
#include <mka/detail/attach/describe.hpp>
#include <mka/detail/attach/entt_rebuild.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Describes a registry of EnTT 3.16, which the game provides:
//
//   auto registry = mka::describe_registry(state, &Game::registry);
//   registry.component<Position>("position");
//
// A load restores the order of every storage and view, and the ids that new entities will get. As
// with EnTT's own loader, listeners fire for the entities and components that it creates.

namespace mka {
/// Describes the storages and groups of one registry. Create it with `describe_registry`.
template <class T, class Access>
class DescribeRegistry {
  using Registry = std::remove_reference_t<layout::AccessResult<Access, T>>;
  using Entity = typename Registry::entity_type;
  using NoFields = detail::ecs::NoFields;

 public:
  /// Adds the tables `name` and `NAME_released`. EnTT stores all ids in one array: the live ones,
  /// and then the released ones in order of reuse, each with its next version.
  DescribeRegistry(Describe<T> state, Access access, const std::string& name)
      : state_(std::move(state)), access_(std::move(access)) {
    add_ids(name, true, detail::ecs::rebuild_live_ids<Registry>);
    add_ids(name + "_released", false, detail::ecs::rebuild_released_ids<Registry>);
  }

  /// Adds the table `name` of the entities that have `Component`, and returns the description of
  /// its rows. List the fields on it, unless `Component` is empty or has a `describe` function.
  /// In-place deletion adds the table `NAME_holes`. `id` selects a named storage.
  template <class Component>
  Describe<Component> component(const std::string& name,
                                entt::id_type id = entt::type_hash<Component>::value()) {
    constexpr bool is_in_place = Registry::template storage_for_type<Component>::storage_policy ==
                                 entt::deletion_policy::in_place;
    if constexpr (is_in_place) add_holes<Component>(name + "_holes", id);
    declarations_->storages.insert(id);
    const auto visit = [id, declarations = declarations_](Registry& registry, AddItem add) {
      const auto* storage = std::as_const(registry).template storage<Component>(id);
      if (storage == nullptr) return;
      if (!detail::ecs::can_list_groups<Registry> && !declarations->skips_group_check &&
          add.must_be_restorable())
        detail::ecs::require_no_group_listeners(registry.template storage<Component>(id));
      detail::ecs::add_slots(*storage, {0, storage->size()}, add.get_sink());
    };
    const auto rebuild = [id](Registry& registry, const SavedItems& saved) {
      detail::ecs::rebuild_components(registry, registry.template storage<Component>(id), saved);
    };
    return add_table<Component, Entity>(name, "entity", visit, rebuild);
  }

  /// Adds the table `name` for the storage `id` that holds only entities: `Type` is
  /// `entt::reactive` or `void`.
  template <class Type>
  void entity_set(const std::string& name, entt::id_type id = entt::type_hash<Type>::value()) {
    static_assert(std::is_void_v<Type> || std::is_same_v<Type, entt::reactive>,
                  "describe a storage of components with 'component'");
    declarations_->storages.insert(id);
    const auto visit = [id](const Registry& registry, AddItem add) {
      const auto* storage = registry.storage(id);
      for (std::size_t slot = 0; storage != nullptr && slot < storage->size(); ++slot)
        add(storage->data()[slot], detail::ecs::no_fields);
    };
    add_order_table(name, visit, [id](Registry& registry, const std::vector<Entity>& entities) {
      auto& storage = registry.template storage<Type>(id);
      storage.clear();
      for (const Entity entity : entities) storage.emplace(entity);
    });
  }

  /// Adds the table `name` for the order of `registry.group(get, exclude)`, which owns no
  /// component. The game's start must create the group.
  template <class... Get, class... Exclude>
  void group(const std::string& name, entt::get_t<Get...> get,
             entt::exclude_t<Exclude...> exclude = entt::exclude_t{}) {
    declarations_->groups.insert(get_group_id(get, exclude));
    const auto visit = [=](const Registry& registry, AddItem add) {
      for (const Entity entity : registry.group_if_exists(get, exclude))
        add(entity, detail::ecs::no_fields);
    };
    add_order_table(name, visit, [=](Registry& registry, const std::vector<Entity>& entities) {
      registry.group_if_exists(get, exclude).sort_as(entities.begin(), entities.end());
    });
  }

  /// Declares that the order of `registry.group(get, exclude)` is not state.
  template <class... Get, class... Exclude>
  void ignore_group(entt::get_t<Get...> get,
                    entt::exclude_t<Exclude...> exclude = entt::exclude_t{}) {
    declarations_->ignored_groups.insert(get_group_id(get, exclude));
  }

  /// Declares that the reactive or named storage `id` is not state.
  void ignore_storage(entt::id_type id) { declarations_->ignored_storages.insert(id); }

  /// Declares that the start creates every group, and that `group` describes those that own no
  /// component. It is for registry types other than `entt::registry`, where MKA cannot check that.
  void skip_group_check() { declarations_->skips_group_check = true; }

 private:
  template <class Get, class Exclude>
  static entt::id_type get_group_id(Get get, Exclude exclude) {
    return decltype(std::declval<Registry&>().group(get, exclude))::group_id();
  }

  /// Adds a table of entities, which a load passes to `set_order` after adding all components.
  template <class Visit, class SetOrder>
  void add_order_table(const std::string& name, const Visit& visit, const SetOrder& set_order) {
    add_table<NoFields, Entity>(
        name, "entity", visit, [set_order](Registry& registry, const SavedItems& saved) {
          registry.ctx()
              .template emplace<detail::ecs::DeferredActions>()
              .order_actions.emplace_back(
                  [&registry, set_order, entities = detail::ecs::read_entities(registry, saved)] {
                    set_order(registry, entities);
                  });
        });
  }

  template <class Row, class Key, class Visit, class Rebuild>
  Describe<Row> add_table(const std::string& name, const std::string& key_name, const Visit& visit,
                          const Rebuild& rebuild, std::function<void(void*)> complete_load = {}) {
    const auto bind_registry = [this](const auto& work) {
      return [access = access_, work](T& owner, const auto& rows) {
        work(layout::invoke_accessor(access, owner), rows);
      };
    };
    auto source = items<Row>(bind_registry(visit), bind_registry(rebuild));
    source.complete_load = std::move(complete_load);
    return state_.table(name, source, given_key<Key>(key_name));
  }

  void add_ids(const std::string& name, bool is_live,
               void (*rebuild)(Registry&, const SavedItems&)) {
    const auto visit = [is_live, declarations = declarations_](Registry& registry, AddItem add) {
      if (is_live && add.must_be_restorable())
        detail::ecs::require_restorable(registry, *declarations);
      const auto& ids = registry.template storage<Entity>();
      const RowRange slots =
          is_live ? RowRange{0, ids.free_list()} : RowRange{ids.free_list(), ids.size()};
      detail::ecs::add_slots(ids, slots, add.get_sink());
    };
    const auto complete_load = [is_live, access = access_,
                                declarations = declarations_](void* owner) {
      if (is_live)
        detail::ecs::run_deferred_actions(layout::invoke_accessor(access, *static_cast<T*>(owner)),
                                          *declarations);
    };
    add_table<NoFields, Entity>(name, "entity", visit, rebuild, complete_load);
  }

  template <class Component>
  void add_holes(const std::string& name, entt::id_type id) {
    // Each tombstone holds the slot of the next.
    const auto visit = [id](const Registry& registry, AddItem add) {
      const auto* storage = registry.template storage<Component>(id);
      if (storage == nullptr) return;
      for (std::size_t slot = storage->free_list(); slot < storage->size();
           slot = static_cast<std::size_t>(entt::to_entity(storage->data()[slot]))) {
        add(static_cast<std::uint32_t>(slot), detail::ecs::no_fields);
      }
    };
    const auto rebuild = [](Registry& registry, const SavedItems& saved) {
      auto& holes = registry.ctx().insert_or_assign(detail::ecs::Holes{});
      for (std::size_t row = 0; row < saved.size(); ++row)
        holes.slots.push_back(saved.key<std::uint32_t>(row));
    };
    add_table<NoFields, std::uint32_t>(name, "slot", visit, rebuild);
  }

  Describe<T> state_;
  Access access_;
  std::shared_ptr<detail::ecs::Declarations> declarations_ =
      std::make_shared<detail::ecs::Declarations>();
};

/// Adds the tables `NAME` and `NAME_released` for the ids of `registry`, and returns the
/// description on which to list its components. A load clears the registry, so unlisted components
/// are lost, whereas in a restore the entities that stay retain them. Neither changes the game's
/// values in the registry's context.
template <class T, class Access>
DescribeRegistry<T, Access> describe_registry(Describe<T> state, Access registry,
                                              const std::string& name = "entities") {
  return {std::move(state), std::move(registry), name};
}

}  // namespace mka
