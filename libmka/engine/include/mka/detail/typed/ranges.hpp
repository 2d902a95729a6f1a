#pragma once

#include <cstddef>
#include <iterator>
#include <ranges>

namespace mka::detail {

/// The result of `operator->` in an iterator whose items are computed on demand.
template <class Item>
struct ArrowProxy {
  Item item;

  constexpr const Item* operator->() const { return &item; }
};

/// A forward range that yields `make(cursor)` at each position of a cursor. A default-constructed
/// cursor is at the end, and other cursors are compared by `get_position()`.
template <class Cursor, class Make>
class CursorRange {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = decltype(Make()(Cursor()));
    using difference_type = std::ptrdiff_t;
    using reference = value_type;
    using pointer = ArrowProxy<value_type>;

    Iterator() = default;
    Iterator(Cursor cursor, Make make) : cursor_(cursor), make_(make) {}

    value_type operator*() const { return make_(cursor_); }
    pointer operator->() const { return {**this}; }
    Iterator& operator++() {
      cursor_.advance();
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const {
      if (other.cursor_.is_done()) return cursor_.is_done();
      return !cursor_.is_done() && cursor_.get_position() == other.cursor_.get_position();
    }

   private:
    Cursor cursor_{};
    Make make_{};
  };

  CursorRange(Cursor cursor, Make make) : first_(cursor, make) {}

  Iterator begin() const { return first_; }
  Iterator end() const { return {}; }

  bool empty() const { return begin() == end(); }
  auto front() const { return *first_; }
  /// Returns the number of items, in linear time.
  std::size_t count() const { return static_cast<std::size_t>(std::distance(begin(), end())); }

 private:
  Iterator first_;
};

}  // namespace mka::detail

template <class Cursor, class Make>
inline constexpr bool std::ranges::enable_borrowed_range<mka::detail::CursorRange<Cursor, Make>> =
    true;
