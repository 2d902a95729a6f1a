#pragma once

#include <array>
#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/ranges.hpp>
#include <optional>

// Accessors that find, create and destroy entities. Lookups reflect the start of the step.

namespace mka {

/// The range of all rows of `T`, with lookup by id.
template <class T>
class Entities : public detail::Accessor<AccessKind::entities>, public RowSpan<T> {
 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, std::string(T::table_name)});
  }

  explicit Entities(core::AccessorBinding binding) : Entities(binding.at<core::TableRows>(0)) {}

  /// Returns the row of `id`, or `std::nullopt` if it is null, stale or created in this step.
  std::optional<Row<T>> find(Id<T> id) const {
    const auto row = table_->find(id.raw());
    return row ? std::optional((*this)[*row]) : std::nullopt;
  }

 private:
  explicit Entities(const core::TableRows& table)
      : RowSpan<T>({0, table.row_count}, table.ids), table_(&table) {}

  const core::TableRows* table_;
};

/// Finds the rows whose cell in `Column` refers to a given entity, in order of id.
template <class Column>
class Index : public detail::Accessor<AccessKind::index, 2> {
  using T = typename Column::Owner;

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back(detail::make_column_requirement<Column>(access));
    Entities<T>::declare_access(requirements);
  }

  explicit Index(core::AccessorBinding binding)
      : index_(&binding.at<core::SortedRows>(0)), table_(&binding.at<core::TableRows>(1)) {}

  auto operator[](Id<detail::TargetOf<typename Column::Value>> target) const {
    return detail::CursorRange(core::KeyCursor(*index_, target.raw()), MakeRow{table_});
  }

 private:
  struct MakeRow {
    const core::TableRows* table = nullptr;

    Row<T> operator()(const core::KeyCursor& cursor) const {
      const std::uint32_t slot = get_id_slot(cursor.get_key().second);
      return {table->ids == nullptr ? slot : table->row_by_slot[slot], table->ids};
    }
  };

  const core::SortedRows* index_;
  const core::TableRows* table_;
};

/// Creates an entity from a value for each listed column; other columns start as zero. The returned
/// id can be stored and linked immediately. The row appears at the end of the step.
template <class First, class... Rest>
class Create : public detail::Accessor<AccessKind::create, 1 + sizeof...(Rest)> {
  using T = typename First::Owner;
  static_assert(T::table_kind == TableKind::dynamic, "only a dynamic table gains rows");
  static_assert((std::is_same_v<T, typename Rest::Owner> && ...), "list columns of one table");

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.insert(requirements.end(),
                        {detail::make_column_requirement<First>(AccessKind::create),
                         detail::make_column_requirement<Rest>(AccessKind::create)...});
  }

  explicit Create(core::AccessorBinding binding) : columns_(binding.targets) {}

  Id<T> operator()(typename First::Value first, typename Rest::Value... rest) const {
    const std::array values{detail::to_raw(first), detail::to_raw(rest)...};
    return Id<T>::from_raw(core::create_row({columns_, values.size()}, values.data()));
  }

 private:
  void* const* columns_;
};

/// Reads and writes a column by id, also for an entity created in this step. As it accesses staged
/// rows, it is scheduled like a routine that creates rows in the table.
template <class Column>
class WriteById : public detail::Accessor<AccessKind::write_any, 2> {
  using T = typename Column::Owner;
  using Value = typename Column::Value;
  static_assert(T::table_kind == TableKind::dynamic, "for a fixed table, use WriteAny and ref()");
  static_assert(!Column::local, "the game's rules cannot touch a local column");

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back(detail::make_column_requirement<Column>(access));
    requirements.push_back(detail::make_column_requirement<Column>(AccessKind::create));
  }
  explicit WriteById(core::AccessorBinding binding) : column_(&binding.at<core::ColumnCells>(0)) {}

  /// Returns the cell of `id`, or `std::nullopt` if `id` is null or stale.
  std::optional<Value> get(Id<T> id) const {
    const auto raw = core::read_by_id(*column_, id.raw());
    return raw ? std::optional(detail::from_raw<Value>(*raw)) : std::nullopt;
  }
  /// Sets the cell of `id` to `value`. Returns false, without writing, if `id` is null or stale.
  bool set(Id<T> id, Value value) const {
    return core::write_by_id(*column_, id.raw(), detail::to_raw(value));
  }

 private:
  core::ColumnCells* column_;
};

/// Deletes entities at the end of the step. A stale or repeated id is ignored.
template <class T>
class Destroy : public detail::Accessor<AccessKind::destroy> {
  static_assert(T::table_kind == TableKind::dynamic, "only a dynamic table loses rows");

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, std::string(T::table_name)});
  }
  explicit Destroy(core::AccessorBinding binding)
      : call_(binding.call), table_(binding.targets[0]) {}

  void operator()(Id<T> id) const {
    core::submit_effect(*call_, {core::Effect::Kind::destroy, table_, {id.raw()}});
  }

 private:
  Call* call_;
  void* table_;
};

}  // namespace mka
