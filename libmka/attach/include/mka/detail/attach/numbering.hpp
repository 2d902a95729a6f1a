#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/attach/layout.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Gives names or signatures to the numbers of a description whose meaning is in the game's code, so
// that a later release can match them or notice a change. Each function throws a usage error for a
// declaration that does not fit what `item` describes.

namespace mka::layout {

/// Names the values of the member `path` of `item`: an integer, a constant, or an array or list of
/// those. "TABLE.MEMBER" reaches a member or the key of a container's items.
void name_values(Item& item, std::string_view path, const EnumNames& names);

/// Names the indices of dimension `dimension`, from 0, of the array or sequence `path` of `item`.
void name_indices(Item& item, std::string_view path, std::size_t dimension, const EnumNames& names);

/// Marks `column` as a pointer to one of `entries`, each of `entry_size` bytes.
void set_constant_signatures(Column& column, std::span<const void* const> entries,
                             std::size_t entry_size);
/// Marks `column` as a pointer to one of the functions at `addresses`.
void set_address_signatures(Column& column, std::span<const std::uintptr_t> addresses);

/// Returns `texts` as numbered names, or no names if two are equal or there are too many.
EnumNames number_distinct_names(std::span<const std::string> texts);

/// A variant's alternative, as the compiler spells it.
struct SpelledType {
  std::string_view spelling;
  /// For a number or a standard container, whose spelling differs between platforms.
  std::string portable_name = {};
};

/// Returns a name for `type` that has no namespaces, and is the same with every compiler.
std::string get_type_label(const SpelledType& type);
/// Returns a distinct name for each of a variant's `alternatives`.
EnumNames name_alternatives(std::span<const SpelledType> alternatives);

}  // namespace mka::layout
