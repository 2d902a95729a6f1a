#pragma once

#include <algorithm>
#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/ranges.hpp>
#include <utility>

// Accessors that iterate over the groups of a grouped table, as of the start of the step.

namespace mka {
namespace detail {

/// Iterates over the groups that overlap a range of rows.
struct GroupCursor {
  const std::uint32_t* starts = nullptr;
  std::uint32_t group = 0;
  RowRange remaining = {};

  static GroupCursor create(const core::TableRows& table, RowRange range) {
    const auto starts = table.group_starts;
    const auto next = std::upper_bound(starts.begin(), starts.end(), range.first) - starts.begin();
    return {starts.data(), static_cast<std::uint32_t>(next - 1), range};
  }

  bool is_done() const { return remaining.first >= remaining.end; }
  void advance() { remaining.first = starts[++group]; }
  std::uint32_t get_position() const { return group; }
  RowRange get_rows() const {
    return {remaining.first, std::min<std::size_t>(starts[group + 1], remaining.end)};
  }
};

template <class Key, AccessKind access>
class GroupAccessor : public Accessor<access> {
  static_assert(Key::group_key, "this column is not declared as a group_key");

 protected:
  using T = typename Key::Owner;
  using Target = TargetOf<typename Key::Value>;
  static constexpr bool is_keyed_by_ref = std::is_same_v<typename Key::Value, Ref<Target>>;

  core::TableRows table_;

 private:
  struct MakeGroup {
    const std::uint64_t* ids = nullptr;

    auto operator()(const GroupCursor& cursor) const {
      const Rows<T> rows(cursor.get_rows(), ids);
      if constexpr (access == AccessKind::own_groups) {
        const RowSpan<Target, GroupRow<Target>> key({cursor.group, cursor.group + 1}, nullptr);
        return std::pair(key[0], rows);
      } else {
        return std::pair(Ref<Target>{cursor.group}, rows);
      }
    }
  };

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back(make_column_requirement<Key>(access));
  }
  explicit GroupAccessor(core::AccessorBinding binding) : table_(binding.at<core::TableRows>(0)) {}

  /// Splits the batch `rows` into pairs of key and rows, some of which may be empty. A value read
  /// through the key then stays in a register, and the inner loop needs no gather.
  auto split(Rows<T> rows) const
    requires is_keyed_by_ref
  {
    return CursorRange(GroupCursor::create(table_, rows.begin().remaining), MakeGroup{table_.ids});
  }
};

}  // namespace detail

/// The rows of a grouped table, by their key.
template <class Key>
class Groups : public detail::GroupAccessor<Key, AccessKind::groups> {
  using Base = detail::GroupAccessor<Key, AccessKind::groups>;
  using T = typename Base::T;
  using Target = typename Base::Target;

 public:
  using Base::Base;

  RowSpan<T> operator[](Row<Target> target) const {
    const std::size_t number =
        Base::is_keyed_by_ref ? target.index() : get_id_slot(target.id().raw()) + 1;
    return {this->table_.get_group_rows(number), this->table_.ids};
  }
};

/// Like `Groups`, but restricted to the batch's rows; `ReadOwn` accepts the rows that it returns. A
/// system over the groups can then be fused with a system over their rows.
template <class Key>
class OwnGroups : public detail::GroupAccessor<Key, AccessKind::own_groups> {
  using Base = detail::GroupAccessor<Key, AccessKind::own_groups>;
  using T = typename Base::T;
  using Target = typename Base::Target;
  static_assert(Base::is_keyed_by_ref && !std::is_same_v<T, Target>,
                "OwnGroups needs a key that is a Ref to another table: take Groups");

 public:
  using Base::Base;

  /// Returns the group of `target`. A system over the key's target table is called one row at a
  /// time.
  RowSpan<T, GroupRow<T>> operator[](OwnRow<Target> target) const {
    return {this->table_.get_group_rows(target.index()), this->table_.ids};
  }

  /// This overload exists only to give a readable compile error.
  template <class Other>
  RowSpan<T, GroupRow<T>> operator[](const Other& /*target*/) const {
    static_assert(
        detail::always_false<Other>,
        "OwnGroups gives only the groups of the batch's own rows: for others take Groups");
    return {{}, nullptr};
  }
};

}  // namespace mka
