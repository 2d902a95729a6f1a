#pragma once

#include <cstddef>
#include <iterator>
#include <mka/detail/attach/layout.hpp>
#include <type_traits>
#include <utility>
#include <vector>

// Moves the elements of a sequence to the rows that a restore gives them. See `StoredRows`.

namespace mka::layout {

/// Returns the number of leading rows whose source is at their own index.
inline std::size_t count_unmoved_rows(const StoredRows& rows) {
  std::size_t row = 0;
  while (row < rows.size() && rows.has_source(row) && rows.get_source_index(row) == row) ++row;
  return row;
}

/// For a `std::list`, whose elements keep their addresses.
template <class V>
void relink_sources(V& list, const StoredRows& rows) {
  std::vector<typename V::iterator> sources;
  for (auto element = list.begin(); element != list.end(); ++element) sources.push_back(element);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows.has_source(row)) {
      list.splice(list.end(), list, sources[rows.get_source_index(row)]);
    } else {
      list.emplace_back();
    }
  }
  while (list.size() > rows.size()) list.pop_front();
}

/// For a `std::deque`: if its sources are adjacent before and after, changes only its ends, so that
/// they keep their addresses. Returns whether it did.
template <class V>
bool trim_to_sources(V& deque, const StoredRows& rows) {
  std::size_t first = 0;
  while (first < rows.size() && !rows.has_source(first)) ++first;
  if (first == rows.size()) return false;
  const std::size_t first_source = rows.get_source_index(first);
  std::size_t count = 0;
  for (std::size_t row = first; row < rows.size(); ++row) {
    if (!rows.has_source(row)) continue;
    if (row != first + count || rows.get_source_index(row) != first_source + count) return false;
    ++count;
  }
  deque.resize(first_source + count);
  for (std::size_t index = 0; index < first_source; ++index) deque.pop_front();
  for (std::size_t row = 0; row < first; ++row) deque.emplace_front();
  deque.resize(rows.size());
  return true;
}

template <class V>
void move_sources(V& sequence, const StoredRows& rows) {
  const std::size_t first_moved = count_unmoved_rows(rows);
  std::vector<typename V::value_type> moved;
  moved.reserve(sequence.size() - first_moved);
  for (std::size_t index = first_moved; index < sequence.size(); ++index)
    moved.push_back(std::move(sequence[index]));
  sequence.resize(first_moved);
  for (std::size_t row = first_moved; row < rows.size(); ++row) {
    if (rows.has_source(row)) {
      sequence.emplace_back(std::move(moved[rows.get_source_index(row) - first_moved]));
    } else {
      sequence.emplace_back();
    }
  }
}

/// Gives `sequence` one element for each of `rows`. Returns true if that is the row's source where
/// it has one, and false if all elements are new.
template <class V>
bool arrange_sources(V& sequence, const StoredRows& rows) {
  if constexpr (requires { sequence.emplace_back(), sequence.size(); }) {
    if (rows.find_current_count() == sequence.size()) {
      if constexpr (requires { sequence.splice(sequence.end(), sequence, sequence.begin()); }) {
        relink_sources(sequence, rows);
        return true;
      } else if constexpr (requires { sequence.emplace_front(); }) {
        if (trim_to_sources(sequence, rows)) return true;
      }
      if constexpr (std::is_move_constructible_v<typename V::value_type> &&
                    requires { sequence[0]; }) {
        move_sources(sequence, rows);
        return true;
      }
    }
  }
  sequence.clear();
  sequence.resize(rows.size());
  return false;
}

}  // namespace mka::layout
