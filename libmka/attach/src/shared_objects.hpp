#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/attach/layout.hpp>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// Objects that several `std::shared_ptr`s own. Each owner is a row with its own copy of the
// object's cells. The row's auxiliary list `TABLE@_shared` has a number for the object, which is
// the same for all its owners, and is empty if the row is the only described owner.

namespace mka::attached {

/// Finds the objects that have several owners during a capture, and numbers them.
class SharingIndex {
 public:
  void clear();
  /// Records that the `std::shared_ptr` at `owner`, in `table`, owns `object`.
  void add_owner(const void* owner, const void* object, const layout::SharedType& type,
                 std::size_t table);

  /// The tables of two owners whose objects overlap, and differ in type or address.
  struct Conflict {
    std::size_t first_table = 0;
    std::size_t second_table = 0;
  };
  /// Call it after the last `add_owner`. Returns the first sharing that a load could not reproduce.
  std::optional<Conflict> group_owners();

  bool empty() const { return objects_.empty(); }
  /// Returns the number of `object`, or null unless it has several owners. Objects are numbered
  /// from 1 in the order of these calls. The result is valid until `clear`.
  std::uint32_t* assign_number(const void* object);

 private:
  struct Owner {
    std::uintptr_t object = 0;
    std::uintptr_t address = 0;
    const layout::SharedType* type = nullptr;
    std::size_t table = 0;
  };
  struct Object {
    std::uintptr_t address = 0;
    std::uint32_t number = 0;
  };

  std::vector<Owner> owners_;
  std::vector<Object> objects_;  ///< Sorted by address.
  std::uint32_t last_number_ = 0;
};

/// Gives the owners their objects during one restore.
class SharedObjects {
 public:
  /// Returns the object for an owner whose saved `number` is given, or 0 if it was the only owner.
  /// That is `reusable` if it is not null and no other owner has reused it. Throws if `number` is
  /// that of an object of another `type`.
  std::shared_ptr<void> acquire(std::uint64_t number, const layout::SharedType& type,
                                std::shared_ptr<void> reusable);

  /// Records the owners in `table` of `game`, for `find_owner`.
  void index_owners(const layout::Table& table, void* game);
  /// Returns an owner of `object`, or null if no indexed table has one.
  const std::shared_ptr<void>* find_owner(const void* object) const;

 private:
  struct NumberedObject {
    std::shared_ptr<void> object;
    const layout::SharedType* type = nullptr;
  };

  std::unordered_map<std::uint64_t, NumberedObject> numbered_;
  std::unordered_set<std::shared_ptr<void>> reused_;
  std::unordered_map<const void*, std::shared_ptr<void>> owners_;
};

/// Returns the description of the list `TABLE@_shared`, whose items are results of `assign_number`.
layout::Table make_sharing_layout();

}  // namespace mka::attached
