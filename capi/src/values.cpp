// Describes numbers, text and bytes.

#include <algorithm>
#include <bit>
#include <cstring>
#include <format>
#include <mka/detail/attach/describe.hpp>
#include <span>
#include <utility>
#include <vector>

#include "boundary.hpp"
#include "item.hpp"

using namespace mka;
using namespace mka::capi;
using layout::Column;
using layout::Datum;

struct mka_buffer {
  std::string& bytes;
};

namespace {

Column make_c_string_column(std::size_t size) {
  return {.type = Type::string,
          .get =
              [size](void* item, std::string& /*scratch*/) {
                const std::string_view bytes(static_cast<const char*>(item), size);
                const std::size_t end = bytes.find('\0');
                if (end != std::string_view::npos) return Datum{.contents = bytes.substr(0, end)};
                layout::throw_usage_error(std::format("its {} bytes have no zero terminator", size),
                                          "Terminate the text, or describe the array with mka_raw");
              },
          // The terminator must fit, or C code would read past the array.
          .set =
              [size](void* item, const Datum& value) {
                if (value.contents.size() >= size)
                  layout::throw_usage_error(
                      std::format("the text is too long for its array: {} bytes and a terminator, "
                                  "for a capacity of {}",
                                  value.contents.size(), size));
                std::memset(item, 0, size);
                std::ranges::copy(value.contents, static_cast<char*>(item));
              },
          .member = layout::make_item_member(size)};
}

Column make_raw_column(std::size_t size) {
  return {.type = Type::bytes,
          .get =
              [size](void* item, std::string& /*scratch*/) {
                return Datum{.contents = {static_cast<const char*>(item), size}};
              },
          .set =
              [size](void* item, const Datum& value) {
                // Contents are empty if the save predates the array, which retains its initial
                // bytes.
                if (!value.contents.empty() && value.contents.size() != size) {
                  layout::throw_usage_error(std::format("{} bytes were given for an array of {}",
                                                        value.contents.size(), size));
                }
                std::ranges::copy(value.contents, static_cast<char*>(item));
              },
          .member = layout::make_item_member(size)};
}

/// Returns the columns "[0][0]", "[0][1]" and so on for `size` bytes of the array at `field`.
layout::Item make_element_columns(const FieldDescriptor& field,
                                  std::span<const Dimension> dimensions, std::size_t size) {
  if (dimensions.empty()) return make_number_item(field);
  layout::Item array;
  for (std::size_t index = 0; index < dimensions.front().length; ++index) {
    const std::size_t stride = size / dimensions.front().length;
    array.add_nested_member(
        std::format("[{}]", index), make_element_columns(field, dimensions.subspan(1), stride),
        {[=](void* first) { return static_cast<std::byte*>(first) + index * stride; }, true});
  }
  return array;
}

/// Adds a column with the C accessors `get` and `set`. `read(get, item, scratch)` and `write(set,
/// item, value)` convert between their types and cells.
template <class Get, class Set, class Read, class Write>
void add_accessors(mka_item* item, const char* name, Type type, Get* get, Set* set, Read read,
                   Write write, UnnamedKind unnamed = UnnamedKind::none) {
  run_unless_failed([&] {
    Column column{require_non_null(name, "a value's name"), type};
    column.unnamed = unnamed;
    column.write_limit = WriteLimit::setter;
    column.get = std::bind_front(read, Callback(get, "a getter"));
    if (set != nullptr) column.set = std::bind_front(write, Callback(set, "a setter"));
    require_non_null(item, "an item")->entries.emplace_back([column](layout::Item& described) {
      described.columns.push_back(column);
    });
  });
}

}  // namespace

layout::Item capi::make_number_item(const FieldDescriptor& field) {
  Column column = field.type == MKA_LONG    ? layout::make_column<long>()
                  : field.type == MKA_ULONG ? layout::make_column<unsigned long>()
                                            : layout::make_scalar_column({}, field.get_cell_type());
  if (field.is_enum) column.unnamed = UnnamedKind::enumerators;
  return {{std::move(column)}};
}

layout::Item capi::make_string_item(const FieldDescriptor& field) {
  if (field.type == MKA_C_STRING && !field.is_array) return {{layout::make_column<const char*>()}};
  field.require(field.is_char_array(), "a char array or a char pointer");
  return {{make_c_string_column(field.size)}};
}

void capi::add_numeric_field(mka_item& item, const FieldDescriptor& field) {
  field.require(field.is_numeric(), "a number, or an array of numbers with up to three dimensions",
                "Describe it with mka_struct, mka_array, mka_text or mka_pointer");
  if (!field.is_array) {
    if (field.address == nullptr) item.add_number_offset(field.offset);
    return item.add_member(field.name, make_number_item(field), field.to_locator());
  }
  const std::size_t width = field.get_width();
  const std::size_t count = field.size / width;
  const std::vector<Dimension> dimensions = field.get_dimensions(width);
  layout::Item array;
  if (count > layout::max_array_columns) {
    array.tables.push_back(
        {.visit = [=](void* first, layout::ItemSink& sink) { sink.add(first, count, width); },
         .item = make_number_item(field),
         .dimensions = dimensions});
  } else {
    array = make_element_columns(field, dimensions, field.size);
  }
  item.add_member(field.name, std::move(array), field.to_locator());
}

void mka_field(mka_item* item, const mka_place* place) {
  run_unless_failed([&] {
    const FieldDescriptor field(item, place);
    add_numeric_field(*item, field);
  });
}

void mka_text(mka_item* item, const mka_place* place) {
  run_unless_failed([&] {
    const FieldDescriptor field(item, place);
    item->add_member(field.name, make_string_item(field), field.to_locator());
  });
}

void mka_raw(mka_item* item, const mka_place* place) {
  run_unless_failed([&] {
    const FieldDescriptor field(item, place);
    field.require(field.is_array && (field.type == MKA_U8 || field.type == MKA_I8),
                  "an array of bytes",
                  "List its members, since padding and addresses differ between runs");
    item->add_member(field.name, {{make_raw_column(field.size)}}, field.to_locator());
  });
}

void mka_int(mka_item* item, const char* name, int64_t (*get)(void*), void (*set)(void*, int64_t)) {
  mka_bits(item, name, 0, get, set);
}

void mka_bits(mka_item* item, const char* name, int is_enum, int64_t (*get)(void*),
              void (*set)(void*, int64_t)) {
  const UnnamedKind known_kind = is_enum > 0 ? UnnamedKind::enumerators : UnnamedKind::none;
  add_accessors(
      item, name, Type::i64, get, set,
      [](const auto& read, void* from, std::string& /*scratch*/) {
        return Datum{static_cast<std::uint64_t>(read(from))};
      },
      [](const auto& write, void* to, const Datum& value) {
        write(to, static_cast<std::int64_t>(value.raw));
      },
      is_enum < 0 ? UnnamedKind::bit_field : known_kind);
}

void mka_real(mka_item* item, const char* name, double (*get)(void*), void (*set)(void*, double)) {
  add_accessors(
      item, name, Type::f64, get, set,
      [](const auto& read, void* from, std::string& /*scratch*/) {
        return Datum{std::bit_cast<std::uint64_t>(read(from))};
      },
      [](const auto& write, void* to, const Datum& value) {
        write(to, std::bit_cast<double>(value.raw));
      });
}

void mka_string(mka_item* item, const char* name, const char* (*get)(void*),
                void (*set)(void*, const char*)) {
  add_accessors(
      item, name, Type::string, get, set,
      [](const auto& read, void* from, std::string& /*scratch*/) {
        return Datum{.contents = replace_null_with_empty(read(from))};
      },
      [](const auto& write, void* to, const Datum& value) {
        write(to, std::string(value.contents).c_str());
      });
}

void mka_bytes(mka_item* item, const char* name, void (*get)(void*, mka_buffer*),
               void (*set)(void*, const void*, size_t)) {
  add_accessors(
      item, name, Type::bytes, get, set,
      [](const auto& read, void* from, std::string& scratch) {
        scratch.clear();
        mka_buffer out{scratch};
        read(from, &out);
        return Datum{.contents = scratch};
      },
      [](const auto& write, void* to, const Datum& value) {
        const void* data = value.contents.data();
        write(to, data == nullptr ? "" : data, value.contents.size());
      });
}

void mka_write(mka_buffer* out, const void* data, size_t size) {
  run_unless_failed([&] {
    if (size == 0) return;
    require_non_null(out, "a buffer")
        ->bytes.append(static_cast<const char*>(require_non_null(data, "data")), size);
  });
}
