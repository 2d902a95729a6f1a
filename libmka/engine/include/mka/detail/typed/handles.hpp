#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <mka/detail/typed/ranges.hpp>
#include <mka/state/schema.hpp>
#include <mka/state/view.hpp>
#include <ranges>
#include <stdexcept>
#include <type_traits>

namespace mka {

/// A row of the fixed table `T`, in four bytes. It is never null: the default is row 0.
template <class T>
struct Ref {
  std::uint32_t row = 0;

  friend constexpr auto operator<=>(Ref, Ref) = default;
};

/// A storable handle to an entity of `T`. It may be null or stale; check with `Entities::find`.
template <class T>
class Id {
 public:
  constexpr Id() = default;
  constexpr Id(Ref<T> ref) : raw_(make_id(ref.row, 1)) {}

  static constexpr Id from_raw(std::uint64_t raw) {
    Id id;
    id.raw_ = raw;
    return id;
  }

  constexpr std::uint64_t raw() const { return raw_; }
  /// Converts to a `Ref`, in a fixed table. Throws `std::domain_error` if the id is null or stale.
  constexpr Ref<T> ref() const {
    static_assert(T::table_kind == TableKind::fixed,
                  "rows of a dynamic table move: use Entities::find");
    if (get_id_generation(raw_) != 1) throw std::domain_error("Id::ref: the id is null or stale");
    return {get_id_slot(raw_)};
  }
  /// Returns whether the id is non-null. A non-null id may still be stale.
  constexpr explicit operator bool() const { return raw_ != 0; }
  friend constexpr auto operator<=>(const Id&, const Id&) = default;

 private:
  std::uint64_t raw_ = 0;
};

/// A live row of `T`, valid until the step's creations and deletions are applied.
template <class T>
class Row {
 public:
  constexpr Row(std::size_t index, const std::uint64_t* ids) : index_(index), ids_(ids) {}
  constexpr Row(Ref<T> ref) : Row(ref.row, nullptr) {}

  constexpr std::size_t index() const { return index_; }
  constexpr const std::uint64_t* get_table_ids() const { return ids_; }

  constexpr Ref<T> ref() const {
    static_assert(T::table_kind == TableKind::fixed, "rows of a dynamic table move: keep the id");
    return {static_cast<std::uint32_t>(index_)};
  }

  constexpr Id<T> id() const {
    if constexpr (T::table_kind == TableKind::fixed) {
      return ref();
    } else {
      return Id<T>::from_raw(ids_[index_]);
    }
  }

  constexpr operator Id<T>() const { return id(); }
  friend constexpr bool operator==(Row a, Row b) { return a.index_ == b.index_; }
  friend constexpr auto operator<=>(Row a, Row b) { return a.index_ <=> b.index_; }

 private:
  std::size_t index_;
  const std::uint64_t* ids_;
};

template <class T, class Item>
class RowSpan;

/// A row of the running batch. Only these can be written while other threads run.
template <class T>
class OwnRow : public Row<T> {
 public:
  /// Returns the end of the contiguous row range that contains this row.
  constexpr std::size_t get_run_end() const { return run_end_; }

 private:
  friend class RowSpan<T, OwnRow>;
  constexpr OwnRow(std::size_t index, const std::uint64_t* ids, std::size_t run_end)
      : Row<T>(index, ids), run_end_(run_end) {}

  std::size_t run_end_;
};

/// A row of another table that `OwnGroups` returns for the running batch. `ReadOwn` accepts it.
template <class T>
class GroupRow : public Row<T> {
 private:
  friend class RowSpan<T, GroupRow>;
  constexpr GroupRow(std::size_t index, const std::uint64_t* ids) : Row<T>(index, ids) {}
};

/// Consecutive rows of `T`.
template <class T, class Item = Row<T>>
class RowSpan {
 public:
  using Owner = T;

  struct Iterator {
    using iterator_category = std::random_access_iterator_tag;
    using value_type = Item;
    using difference_type = std::ptrdiff_t;
    using reference = Item;
    using pointer = detail::ArrowProxy<Item>;

    RowRange remaining = {};
    const std::uint64_t* ids = nullptr;

    constexpr Item operator*() const { return make_item(remaining, ids); }
    constexpr pointer operator->() const { return {**this}; }
    constexpr Item operator[](difference_type offset) const { return *(*this + offset); }

    constexpr Iterator& operator+=(difference_type offset) {
      remaining.first += static_cast<std::size_t>(offset);
      return *this;
    }
    constexpr Iterator& operator-=(difference_type offset) { return *this += -offset; }
    constexpr Iterator& operator++() { return *this += 1; }
    constexpr Iterator& operator--() { return *this -= 1; }
    constexpr Iterator operator++(int) { return ++*this - 1; }
    constexpr Iterator operator--(int) { return --*this + 1; }
    friend constexpr Iterator operator+(Iterator iterator, difference_type offset) {
      return iterator += offset;
    }
    friend constexpr Iterator operator+(difference_type offset, Iterator iterator) {
      return iterator += offset;
    }
    friend constexpr Iterator operator-(Iterator iterator, difference_type offset) {
      return iterator -= offset;
    }
    friend constexpr difference_type operator-(Iterator a, Iterator b) {
      return static_cast<difference_type>(a.remaining.first - b.remaining.first);
    }
    friend constexpr bool operator==(Iterator a, Iterator b) {
      return a.remaining.first == b.remaining.first;
    }
    friend constexpr auto operator<=>(Iterator a, Iterator b) {
      return a.remaining.first <=> b.remaining.first;
    }
  };

  constexpr RowSpan(RowRange range, const std::uint64_t* ids) : range_(range), ids_(ids) {}

  constexpr Iterator begin() const { return {range_, ids_}; }
  constexpr Iterator end() const { return {{range_.end, range_.end}, ids_}; }
  constexpr std::size_t size() const { return range_.end - range_.first; }
  constexpr bool empty() const { return size() == 0; }
  constexpr Item operator[](std::size_t offset) const {
    return make_item({range_.first + offset, range_.end}, ids_);
  }

 private:
  static constexpr Item make_item(RowRange remaining, const std::uint64_t* ids) {
    if constexpr (std::is_same_v<Item, OwnRow<T>>) {
      return {remaining.first, ids, remaining.end};
    } else {
      return {remaining.first, ids};
    }
  }

  RowRange range_;
  const std::uint64_t* ids_;
};

/// As a system's first parameter: the batch of rows that this call processes.
template <class T>
using Rows = RowSpan<T, OwnRow<T>>;

/// A string in the world's text table. Equal strings have equal handles; the default is empty.
class Text {
 public:
  friend constexpr bool operator==(Text, Text) = default;

 private:
  std::uint32_t offset_ = 0;
};

/// Identifies a timer for cancellation. It can be stored in a column; the default matches no timer.
enum class TimerId : std::uint64_t {};

}  // namespace mka

template <class T, class Item>
inline constexpr bool std::ranges::enable_borrowed_range<mka::RowSpan<T, Item>> = true;
