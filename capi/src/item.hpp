#pragma once

#include <mka.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <mka/detail/attach/layout.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// A description under construction. Nested structs and containers receive their fields after they
/// are added, so `build_layout` merges them into their owner only at the end.
struct mka_item {
  std::size_t size = 0;
  mka_item* parent = nullptr;
  /// Set if this describes the items of a container.
  std::optional<mka::layout::Table> table = {};
  /// Whether each item has its own allocation, and so may be the prefix of a larger struct.
  bool is_separately_allocated = false;
  bool has_mixed_sizes = false;  ///< Some arm is larger than `size`.
  bool uses_globals = false;     ///< Set on the outermost item only.
  /// The offsets of the numbers described so far. A tag must be one of them.
  std::vector<std::size_t> number_offsets = {};
  /// The byte offset of a nested struct within `parent`.
  std::optional<std::size_t> offset = {};

  mka_item* mark_separately_allocated();
  void add_number_offset(std::size_t number_offset);
  /// Adds `inner`, the layout of the member that `locator` locates, under `name`.
  void add_member(const std::string& name, mka::layout::Item inner,
                  const mka::layout::Item::Locator& locator);
  mka_item* add_nested_member(const std::string& name, std::size_t member_size,
                              const mka::layout::Item::Locator& locator);
  mka_item* add_table(mka::layout::Table container, std::size_t item_size);
  mka::layout::Item build_layout() const;

  std::vector<std::function<void(mka::layout::Item&)>> entries = {};
  std::list<mka_item> children = {};
};

namespace mka::capi {

/// Returns the type of the cells that hold a value of `type`, from `MKA_U8` to `MKA_C_STRING`.
Type to_cell_type(int type);

/// An `mka_place` that the constructor has validated against its item.
struct FieldDescriptor {
  FieldDescriptor(mka_item* item, const mka_place* descriptor);

  std::byte* get_address(void* item) const {
    return address != nullptr ? address : static_cast<std::byte*>(item) + offset;
  }
  layout::Item::Locator to_locator() const;

  bool is_numeric() const { return type > MKA_OTHER && type < MKA_POINTER; }
  bool is_pointer() const { return type >= MKA_POINTER; }
  bool is_char_array() const { return is_array && type == MKA_U8 && strides[0] <= 1; }
  /// Returns the size in memory of one number, in bytes.
  std::size_t get_width() const;
  Type get_cell_type() const { return to_cell_type(type); }
  /// Returns the dimensions of this array, as far as they divide it into items of `item_size`.
  std::vector<Dimension> get_dimensions(std::size_t item_size) const;

  void require(bool condition, std::string_view expected, const std::string& next_step = {}) const;
  void require_integer() const;
  void require_pointer() const;
  std::int64_t read_integer(void* item) const;
  void write_integer(void* item, std::int64_t value) const;
  std::byte* read_pointer(void* item) const;

  std::string name;
  int type = MKA_OTHER;
  bool is_enum = false;
  bool is_array = false;
  /// The sizes of `x[0]` and `x[0][0]`, or 0 where they are unknown.
  std::array<std::size_t, 2> strides = {};
  std::size_t size = 0;
  std::size_t offset = 0;
  std::byte* address = nullptr;
};

/// Each returns the layout of the value at `field`, relative to the value's own address.
layout::Item make_number_item(const FieldDescriptor& field);
layout::Item make_string_item(const FieldDescriptor& field);
void add_numeric_field(mka_item& item, const FieldDescriptor& field);

}  // namespace mka::capi
