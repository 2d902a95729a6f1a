#pragma once

#include <cstddef>
#include <mka/state/view.hpp>
#include <span>
#include <vector>

// Relates the rows of a described table to those of its owner and of its lists.

namespace mka::migrate {

/// Returns the first row of `table` for each row of its owner, followed by its row count. A table
/// without an owner has one range. Throws if a row has no owner or is out of order.
std::vector<std::size_t> find_list_starts(const StateView& state, std::size_t table);

/// Returns whether each container of `table` is an array, whose type fixes its length.
bool is_array_table(const TableInfo& table);
std::size_t multiply_lengths(std::span<const Dimension> dimensions);

/// Returns, for each row of `table`, whether it contains a value: a cell that is not zero, an item
/// of a list, or an element of an array that contains one.
std::vector<bool> find_used_rows(const StateView& state, std::size_t table);

}  // namespace mka::migrate
