#pragma once

#include <mka/detail/core/call.hpp>
#include <mka/detail/core/cells.hpp>
#include <mka/detail/typed/declarations.hpp>
#include <string>
#include <vector>

// Accessors for a column's cells.

namespace mka {
namespace detail {

template <class Column>
AccessRequirement make_column_requirement(AccessKind access) {
  return {access, std::string(Column::Owner::table_name), std::string(Column::name),
          deduce_cell_type<typename Column::Value>()};
}

/// The base of every accessor: its kind of access, and how many requirements it declares.
template <AccessKind access_kind, std::size_t count = 1>
struct Accessor {
  static constexpr AccessKind access = access_kind;
  static constexpr std::size_t requirement_count = count;
};

template <class T>
T* deduce_table(Row<T> row);
template <class T>
T* deduce_table(Ref<T> ref);

template <class Handle, class T>
concept OtherTableHandle =
    !std::is_same_v<decltype(detail::deduce_table(std::declval<Handle>())), T*>;

/// Returns whether `access` is allowed only in a system with `Rows`.
constexpr bool requires_rows(AccessKind access) {
  return is_access_allowed(Role::system, true, access) &&
         !is_access_allowed(Role::system, false, access);
}

/// A handle of table `T` that may lie outside the batch, to which `access` is restricted.
template <class Handle, class T, AccessKind access>
concept OutOfBatchHandle =
    requires_rows(access) &&
    (std::is_same_v<Handle, Row<T>> || std::is_same_v<Handle, Ref<T>> ||
     (std::is_same_v<Handle, GroupRow<T>> && access != AccessKind::read_own));

template <class Column, AccessKind access>
class CellAccessor : public Accessor<access> {
  static_assert(!Column::local, "the game's rules cannot touch a local column");

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back(make_column_requirement<Column>(access));
  }

  explicit CellAccessor(core::AccessorBinding binding)
      : column_(&binding.at<core::ColumnCells>(0)),
        cells_(reinterpret_cast<typename Column::Value*>(column_->data)) {}

  /// These two overloads exist only to give a readable compile error.
  template <OtherTableHandle<typename Column::Owner> Other>
  typename Column::Value& operator[](const Other& /*row*/) const {
    static_assert(always_false<Other>,
                  "this row is of another table than the column: index it with a row or Ref of "
                  "its own table, such as one read from a column that points there");
    return *cells_;
  }
  template <OutOfBatchHandle<typename Column::Owner, access> Other>
  typename Column::Value& operator[](const Other& /*row*/) const {
    static_assert(
        always_false<Other>,
        "this row is not the batch's own: to read it take Read, or get it from OwnGroups "
        "for ReadOwn; to write it take Send<Message>, and write in that message's handler");
    return *cells_;
  }

 protected:
  /// Returns the row of `ref`, which a game can construct freely. Throws `std::out_of_range` if the
  /// table has no such row.
  std::size_t validate_ref(Ref<typename Column::Owner> ref) const {
    if (ref.row >= column_->fixed_row_count) core::throw_ref_range_error(*column_, ref.row);
    return ref.row;
  }

  core::ColumnCells* column_;
  typename Column::Value* cells_;
};

}  // namespace detail

/// Reads any row.
template <class Column>
struct Read : detail::CellAccessor<Column, AccessKind::read> {
  using detail::CellAccessor<Column, AccessKind::read>::CellAccessor;
  using detail::CellAccessor<Column, AccessKind::read>::operator[];

  typename Column::Value operator[](Row<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
  typename Column::Value operator[](Ref<typename Column::Owner> ref) const {
    return this->cells_[this->validate_ref(ref)];
  }
};

/// Reads only the batch's rows, or the rows that `OwnGroups` returns for them. The system can then
/// be fused with the column's writer, and read each batch while it is in cache.
template <class Column>
struct ReadOwn : detail::CellAccessor<Column, AccessKind::read_own> {
  using detail::CellAccessor<Column, AccessKind::read_own>::CellAccessor;
  using detail::CellAccessor<Column, AccessKind::read_own>::operator[];

  typename Column::Value operator[](OwnRow<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
  typename Column::Value operator[](GroupRow<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
};

/// Reads and writes the batch's rows. All of them are marked dirty, so the loop can be vectorised.
template <class Column>
struct Write : detail::CellAccessor<Column, AccessKind::write> {
  using detail::CellAccessor<Column, AccessKind::write>::CellAccessor;
  using detail::CellAccessor<Column, AccessKind::write>::operator[];

  typename Column::Value& operator[](OwnRow<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
};

/// Writes a few of the batch's rows: `[]` marks a row dirty, and `get` only reads it.
template <class Column>
struct WriteSome : detail::CellAccessor<Column, AccessKind::write_some> {
  using detail::CellAccessor<Column, AccessKind::write_some>::CellAccessor;
  using detail::CellAccessor<Column, AccessKind::write_some>::operator[];

  typename Column::Value get(OwnRow<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
  typename Column::Value& operator[](OwnRow<typename Column::Owner> row) const {
    this->column_->mark_dirty_shared(row.index());
    return this->cells_[row.index()];
  }
};

/// Reads and writes any row. It requires exclusive access, so a system with `Rows` cannot use it.
/// `[]` marks a row dirty, and `get` only reads it.
template <class Column>
struct WriteAny : detail::CellAccessor<Column, AccessKind::write_any> {
  using detail::CellAccessor<Column, AccessKind::write_any>::CellAccessor;
  using detail::CellAccessor<Column, AccessKind::write_any>::operator[];

  typename Column::Value get(Row<typename Column::Owner> row) const {
    return this->cells_[row.index()];
  }
  typename Column::Value& operator[](Row<typename Column::Owner> row) const {
    this->column_->mark_dirty(row.index());
    return this->cells_[row.index()];
  }

  typename Column::Value get(Ref<typename Column::Owner> ref) const {
    return this->cells_[this->validate_ref(ref)];
  }
  typename Column::Value& operator[](Ref<typename Column::Owner> ref) const {
    return (*this)[Row<typename Column::Owner>(this->validate_ref(ref), nullptr)];
  }
};

/// Reads the last value that a deleted entity had in `Column`.
template <class Column>
class ReadArchive : public detail::Accessor<AccessKind::archive, 2> {
 public:
  using Value = typename Column::Value;

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, std::string(Column::Owner::table_name)});
    requirements.push_back(detail::make_column_requirement<Column>(access));
  }

  explicit ReadArchive(core::AccessorBinding binding)
      : archive_(&binding.at<core::SortedRows>(0)),
        cells_(reinterpret_cast<const Value*>(binding.at<core::ColumnCells>(1).data)) {}

  /// Returns `std::nullopt` if `id` is alive or never existed.
  std::optional<Value> operator[](Id<typename Column::Owner> id) const {
    const auto row = core::find_value(*archive_, {id.raw()});
    return row ? std::optional(cells_[*row]) : std::nullopt;
  }

 private:
  const core::SortedRows* archive_;
  const Value* cells_;
};

template <AccessKind access>
class TextAccessor : public detail::Accessor<access> {
 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access});
  }
  explicit TextAccessor(core::AccessorBinding binding) : pool_(&binding.at<core::TextPool>(0)) {}

  /// Returns the string of `text`, which is valid until more text is added or text is collected.
  std::string_view operator[](Text text) const {
    return core::get_text(*pool_, std::bit_cast<std::uint32_t>(text));
  }

  /// Interns `text` and returns its handle. Throws `std::domain_error` if it contains a zero byte.
  Text add(std::string_view text) const
    requires(access == AccessKind::write_text)
  {
    return std::bit_cast<Text>(core::intern_text(*pool_, text));
  }

 private:
  core::TextPool* pool_;
};

using ReadText = TextAccessor<AccessKind::read_text>;
using WriteText = TextAccessor<AccessKind::write_text>;

}  // namespace mka
