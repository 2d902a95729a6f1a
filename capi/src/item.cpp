#include "item.hpp"

#include <algorithm>
#include <cstring>
#include <format>
#include <utility>

#include "boundary.hpp"

using namespace mka;
using namespace mka::capi;

namespace {

static_assert(static_cast<int>(Type::u8) == MKA_U8 - 1 &&
              static_cast<int>(Type::f64) == MKA_F64 - 1);

mka_item& add_child(mka_item& owner, std::size_t size) {
  int depth = 0;
  for (const mka_item* outer = &owner; outer != nullptr; outer = outer->parent) ++depth;
  if (depth > layout::max_depth)
    layout::throw_usage_error(
        std::format("a description nests more than {} levels deep", layout::max_depth));
  return owner.children.emplace_back(mka_item{size, &owner});
}

}  // namespace

mka_item* mka_item::mark_separately_allocated() {
  is_separately_allocated = true;
  return this;
}

void mka_item::add_number_offset(std::size_t number_offset) {
  number_offsets.push_back(number_offset);
  if (offset) parent->add_number_offset(*offset + number_offset);
}

void mka_item::add_member(const std::string& name, layout::Item inner,
                          const layout::Item::Locator& locator) {
  entries.emplace_back([name, inner = std::move(inner), locator](layout::Item& item) {
    item.add_nested_member(name, inner, locator);
  });
}

mka_item* mka_item::add_nested_member(const std::string& name, std::size_t member_size,
                                      const layout::Item::Locator& locator) {
  mka_item* inner = &add_child(*this, member_size);
  entries.emplace_back(
      [=](layout::Item& item) { item.add_nested_member(name, inner->build_layout(), locator); });
  return inner;
}

mka_item* mka_item::add_table(layout::Table container, std::size_t item_size) {
  mka_item* rows = &add_child(*this, item_size);
  rows->table = std::move(container);
  entries.emplace_back([rows](layout::Item& item) {
    layout::Table& added = item.tables.emplace_back(*rows->table);
    added.item = rows->build_layout();
    added.item.has_mixed_sizes = rows->has_mixed_sizes && !added.rebuild;
    if (!added.key || !added.key->get) return;
    // A description that several containers share may also list the key as a field.
    std::erase_if(added.item.columns,
                  [&](const layout::Column& column) { return column.name == added.key->name; });
  });
  return rows;
}

layout::Item mka_item::build_layout() const {
  layout::Item item;
  for (const auto& entry : entries) entry(item);
  return item;
}

namespace mka::capi {

FieldDescriptor::FieldDescriptor(mka_item* item, const mka_place* descriptor)
    : name(require_non_null(require_non_null(descriptor, "a place")->name, "a place's name")),
      type(descriptor->type & MKA_TYPE_MASK),
      is_enum((descriptor->type & MKA_TYPE_IS_ENUM) != 0),
      is_array(descriptor->is_array != 0),
      size(descriptor->size),
      offset(descriptor->offset),
      address(static_cast<std::byte*>(const_cast<void*>(descriptor->address))) {
  require_non_null(item, "an item");
  const bool has_strides = (descriptor->type & MKA_TYPE_HAS_STRIDES) != 0;
  require(descriptor->type >= 0 && type <= MKA_C_STRING &&
              (has_strides || descriptor->type < MKA_TYPE_HAS_STRIDES),
          "of a type that MKA knows");
  if (has_strides) {
    strides = {static_cast<std::size_t>(descriptor->is_array),
               static_cast<std::size_t>(descriptor->type >> MKA_STRIDE_SHIFT)};
  }
  if (type != MKA_OTHER) {
    const std::size_t element_size = is_pointer() ? sizeof(void*) : get_width();
    if (is_array ? size % element_size != 0 : size != element_size) {
      layout::throw_usage_error(
          std::format("'{}' has {} bytes, and its type has {}", name, size, element_size),
          "Set the type of its mka_place to the member's declared type");
    }
  }
  if (address != nullptr) {
    while (item->parent != nullptr) item = item->parent;
    item->uses_globals = true;
    return;
  }
  if (descriptor->struct_size != item->size) {
    layout::throw_usage_error(
        std::format("'{}' is in a struct of {} bytes, and is listed for one of {}", name,
                    descriptor->struct_size, item->size),
        "Name the same struct for the items and for their members");
  }
  require(size <= item->size && offset <= item->size - size, "within its struct");
}

layout::Item::Locator FieldDescriptor::to_locator() const {
  return {[field = *this](void* item) { return field.get_address(item); }, address == nullptr};
}

std::vector<Dimension> FieldDescriptor::get_dimensions(std::size_t item_size) const {
  std::vector<Dimension> dimensions;
  std::size_t outer_size = size;
  for (const std::size_t stride : strides) {
    if (stride <= item_size || stride % item_size != 0 || outer_size % stride != 0) break;
    dimensions.push_back({static_cast<std::uint32_t>(outer_size / stride)});
    outer_size = stride;
  }
  dimensions.push_back({static_cast<std::uint32_t>(outer_size / item_size)});
  return dimensions;
}

Type to_cell_type(int type) {
  if (type == MKA_POINTER) return Type::link;
  if (type == MKA_C_STRING) return Type::string;
  if (type == MKA_BOOL) return Type::boolean;
  if (type == MKA_LONG) return Type::i64;
  return type == MKA_ULONG ? Type::u64 : static_cast<Type>(type - 1);
}

std::size_t FieldDescriptor::get_width() const {
  return type == MKA_LONG || type == MKA_ULONG ? sizeof(long) : get_cell_width(get_cell_type());
}

void FieldDescriptor::require(bool condition, std::string_view expected,
                              const std::string& next_step) const {
  if (!condition)
    layout::throw_usage_error(std::format("'{}' is not {}", name, expected), next_step);
}

void FieldDescriptor::require_integer() const {
  require(is_numeric() && !is_array && !is_float(get_cell_type()), "an integer");
}

void FieldDescriptor::require_pointer() const { require(is_pointer() && !is_array, "a pointer"); }

std::int64_t FieldDescriptor::read_integer(void* item) const {
  const Type memory_type = type == MKA_LONG && size == 4 ? Type::i32 : get_cell_type();
  return layout::cell_to_integer(memory_type, load_cell(get_address(item), size, 0));
}

void FieldDescriptor::write_integer(void* item, std::int64_t value) const {
  store_cell(get_address(item), size, 0, static_cast<std::uint64_t>(value));
  require(read_integer(item) == value, std::format("wide enough for {}", value));
}

std::byte* FieldDescriptor::read_pointer(void* item) const {
  std::byte* value = nullptr;
  std::memcpy(static_cast<void*>(&value), get_address(item), sizeof value);
  return value;
}

}  // namespace mka::capi

mka_item* mka_struct(mka_item* item, const mka_place* place) {
  return run_unless_failed([&] {
    const FieldDescriptor field(item, place);
    field.require(field.type == MKA_OTHER && !field.is_array, "a struct");
    mka_item* inner = item->add_nested_member(field.name, field.size, field.to_locator());
    if (field.address == nullptr) inner->offset = field.offset;
    return inner;
  });
}

mka_item* mka_when(mka_item* item, const char* name, const mka_place* tag, int64_t value,
                   size_t size) {
  return run_unless_failed([&] {
    const FieldDescriptor field(item, tag);
    field.require_integer();
    // A load writes columns in order, so the tag must precede the columns that depend on it.
    field.require(
        field.address != nullptr || std::ranges::contains(item->number_offsets, field.offset),
        "described yet", "List a tag before the arms that depend on it");
    if (size > item->size) {
      if (!item->is_separately_allocated) {
        layout::throw_usage_error(
            std::format("an arm of tag '{}' has {} bytes, which exceeds the item size {}",
                        field.name, size, item->size));
      }
      mka_item* rows = item;
      while (!rows->table && rows->parent != nullptr) rows = rows->parent;
      rows->has_mixed_sizes = true;
    }
    const auto locate = [field, value](void* outer_item) {
      return field.read_integer(outer_item) == value ? outer_item : nullptr;
    };
    mka_item* arm = item->add_nested_member(replace_null_with_empty(name), size,
                                            {.locate = locate, .is_arm = true});
    arm->number_offsets = item->number_offsets;
    arm->is_separately_allocated = item->is_separately_allocated;
    return arm;
  });
}

mka_item* mka_part(mka_item* item, const char* name, size_t size, void* (*locate)(void*)) {
  return run_unless_failed([&] {
    return require_non_null(item, "an item")
        ->add_nested_member(replace_null_with_empty(name), size, {Callback(locate, "locate")})
        ->mark_separately_allocated();
  });
}
