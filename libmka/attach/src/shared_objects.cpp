#include "shared_objects.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/auxiliary_tables.hpp>
#include <string>
#include <utility>

namespace mka::attached {

void SharingIndex::clear() {
  owners_.clear();
  objects_.clear();
  last_number_ = 0;
}

void SharingIndex::add_owner(const void* owner, const void* object, const layout::SharedType& type,
                             std::size_t table) {
  owners_.push_back({reinterpret_cast<std::uintptr_t>(object),
                     reinterpret_cast<std::uintptr_t>(owner), &type, table});
}

std::optional<SharingIndex::Conflict> SharingIndex::group_owners() {
  std::ranges::sort(owners_, {},
                    [](const Owner& owner) { return std::pair(owner.object, owner.address); });
  std::optional<Conflict> conflict;
  for (std::size_t index = 1; index < owners_.size(); ++index) {
    const Owner& previous = owners_[index - 1];
    const Owner& owner = owners_[index];
    const bool overlaps = owner.object - previous.object < previous.type->size;
    // A member of a shared object is visited once for each owner of that object.
    if (!overlaps || owner.address == previous.address) continue;
    const bool is_same = owner.object == previous.object && *owner.type->id == *previous.type->id;
    if (!is_same && !conflict) conflict = Conflict{previous.table, owner.table};
    if (is_same && (objects_.empty() || objects_.back().address != owner.object))
      objects_.push_back({owner.object});
  }
  return conflict;
}

std::uint32_t* SharingIndex::assign_number(const void* object) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  const auto found = std::ranges::lower_bound(objects_, address, {}, &Object::address);
  if (found == objects_.end() || found->address != address) return nullptr;
  if (found->number == 0) found->number = ++last_number_;
  return &found->number;
}

std::shared_ptr<void> SharedObjects::acquire(std::uint64_t number, const layout::SharedType& type,
                                             std::shared_ptr<void> reusable) {
  if (const auto found = numbered_.find(number); found != numbered_.end()) {
    if (*found->second.type->id == *type.id) return found->second.object;
    layout::throw_usage_error(std::format("shared object {} has owners of different types", number),
                              "Give its owners one type, or use the release that wrote the save");
  }
  const bool can_reuse = reusable != nullptr && reused_.insert(reusable).second;
  std::shared_ptr<void> object = can_reuse ? std::move(reusable) : type.create();
  if (number != 0) numbered_.emplace(number, NumberedObject{object, &type});
  return object;
}

void SharedObjects::index_owners(const layout::Table& table, void* game) {
  struct OwnerSink final : layout::ItemSink {
    OwnerSink(SharedObjects& shared_objects, const layout::SharedType& shared_type)
        : objects(shared_objects), type(shared_type) {}

    void add(void* /*first*/, std::size_t /*count*/, std::size_t /*stride*/) override {}
    void add_keyed(const layout::Datum& /*key*/, void* /*item*/) override {}
    void add_owner(const void* owner, const void* object, bool /*is_unique*/) override {
      objects.owners_.emplace(object, type.copy_owner(owner));
    }

    SharedObjects& objects;
    const layout::SharedType& type;
  };
  OwnerSink sink(*this, *table.shared_type);
  table.visit(game, sink);
}

const std::shared_ptr<void>* SharedObjects::find_owner(const void* object) const {
  const auto found = owners_.find(object);
  return found == owners_.end() ? nullptr : &found->second;
}

layout::Table make_sharing_layout() {
  layout::Table list{std::string(sharing_list_name)};
  list.item.columns.emplace_back(layout::Column{"object", Type::u32}).get =
      [](void* number, std::string& /*scratch*/) {
        return layout::Datum{*static_cast<const std::uint32_t*>(number)};
      };
  return list;
}

}  // namespace mka::attached
