// Pointers: to rows, into constant tables, and to one of a list of functions.

#include <algorithm>
#include <cstdint>
#include <mka/detail/attach/describe.hpp>
#include <mka/detail/attach/numbering.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "boundary.hpp"
#include "item.hpp"
#include "names.hpp"

using namespace mka;
using namespace mka::capi;

namespace {

/// Adds the pointer at `place` to `item`. `describe` returns its layout.
template <class Describe>
void add_pointer(mka_item* item, const mka_place* place, const Describe& describe) {
  run_unless_failed([&] {
    const FieldDescriptor field(item, place);
    field.require_pointer();
    item->add_member(field.name, describe(field), field.to_locator());
  });
}

layout::Item describe_constant(const FieldDescriptor& pointer, const void* array, std::size_t count,
                               std::size_t element_size) {
  pointer.require(element_size > 0, "described with a positive element_size");
  const auto* first =
      static_cast<const std::byte*>(require_non_null(array, "an array of constants"));
  const auto find_index = [=](const void* entry) {
    const auto bytes =
        reinterpret_cast<std::uintptr_t>(entry) - reinterpret_cast<std::uintptr_t>(first);
    return bytes % element_size == 0 ? bytes / element_size : count;
  };
  const auto get_entry = [=](std::size_t index) { return first + index * element_size; };
  layout::Item item = layout::make_constant_item<const void*>(count, find_index, get_entry);
  std::vector<const void*> entries(count);
  for (std::size_t index = 0; index < count; ++index) entries[index] = get_entry(index);
  layout::set_constant_signatures(item.columns.front(), entries, element_size);
  return item;
}

layout::Item describe_choice(const FieldDescriptor& pointer, const void* array, std::size_t count,
                             std::size_t element_size) {
  pointer.require(element_size == sizeof(void*), "described with the element_size of a pointer");
  const auto* first = static_cast<void* const*>(require_non_null(array, "an array of choices"));
  const std::vector<void*> choices(first, first + count);
  const auto find_index = [choices](void* choice) {
    return static_cast<std::size_t>(std::ranges::find(choices, choice) - choices.begin());
  };
  layout::Item item = layout::make_constant_item<void*>(
      count, find_index, [choices](std::size_t index) { return choices[index]; });
  layout::identify_choices(item.columns.front(), choices);
  return item;
}

/// Returns the member `name` of `entry` as text.
std::string read_entry_name(const FieldDescriptor& name, void* entry) {
  if (name.is_array) {
    name.require(name.is_char_array(), "a char array, a char pointer or an integer");
    const std::string_view text(reinterpret_cast<const char*>(name.get_address(entry)), name.size);
    return std::string(text.substr(0, text.find('\0')));
  }
  if (name.type == MKA_C_STRING)
    return replace_null_with_empty(reinterpret_cast<const char*>(name.read_pointer(entry)));
  name.require_integer();
  return std::to_string(name.read_integer(entry));
}

layout::Item name_entries(const FieldDescriptor& pointer, layout::Item item,
                          const std::vector<std::string>& names) {
  // Name the column temporarily, so that errors identify the pointer.
  item.columns.front().name = pointer.name;
  layout::name_values(item, pointer.name, make_enum_names(names));
  item.columns.front().name.clear();
  return item;
}

}  // namespace

void mka_pointer(mka_item* item, const mka_place* place, const char* target) {
  add_pointer(item, place, [&](const FieldDescriptor& /*field*/) {
    return layout::Item{
        {layout::make_column<void*>(require_non_null(target, "a pointer's target"))}};
  });
}

void mka_constant(mka_item* item, const mka_place* place, const void* array, size_t count,
                  size_t element_size) {
  add_pointer(item, place, [&](const FieldDescriptor& field) {
    return describe_constant(field, array, count, element_size);
  });
}

void mka_named_constant(mka_item* item, const mka_place* place, const void* array, size_t count,
                        size_t element_size, const mka_place* name) {
  add_pointer(item, place, [&](const FieldDescriptor& field) {
    layout::Item constant = describe_constant(field, array, count, element_size);
    mka_item entry{element_size};
    const FieldDescriptor name_member(&entry, name);
    name_member.require(name_member.address == nullptr, "a member of the constants");
    auto* const first = static_cast<std::byte*>(const_cast<void*>(array));
    std::vector<std::string> names(count);
    for (std::size_t index = 0; index < count; ++index)
      names[index] = read_entry_name(name_member, first + index * element_size);
    return name_entries(field, std::move(constant), names);
  });
}

void mka_one_of(mka_item* item, const mka_place* place, const void* array, size_t count,
                size_t element_size) {
  add_pointer(item, place, [&](const FieldDescriptor& field) {
    return describe_choice(field, array, count, element_size);
  });
}

void mka_named_one_of(mka_item* item, const mka_place* place, const void* array, size_t count,
                      size_t element_size, const char* names) {
  add_pointer(item, place, [&](const FieldDescriptor& field) {
    return name_entries(field, describe_choice(field, array, count, element_size),
                        split_names(names));
  });
}
