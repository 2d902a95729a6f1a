#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <mka/detail/typed/records.hpp>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Conversion between a game's command structs and `Command`. A field is a cell type, `bool`, text,
// bytes, a list or an array.

namespace mka {
namespace detail {

template <class Field>
concept TextField = std::is_same_v<Field, std::string> || std::is_same_v<Field, std::string_view>;

/// `length` is the value for `ColumnInfo::items`.
template <class Field>
struct Sequence {
  using Item = Field;
  static constexpr std::uint32_t length = 0;
};
template <class T, std::size_t size>
struct SequenceBase {
  static_assert(size > 0, "an array in a command needs at least one item");
  using Item = T;
  static constexpr std::uint32_t length = size == std::dynamic_extent ? any_length : size;
};
template <class T, std::size_t size>
struct Sequence<std::array<T, size>> : SequenceBase<T, size> {};
template <class T, std::size_t size>
struct Sequence<T[size]> : SequenceBase<T, size> {};  // NOLINT(*-avoid-c-arrays)
template <class T>
struct Sequence<std::vector<T>> : SequenceBase<T, std::dynamic_extent> {};
template <class T>
struct Sequence<std::span<const T>> : SequenceBase<T, std::dynamic_extent> {};

template <class Field>
ColumnInfo describe_field(std::string_view name) {
  using Item = typename Sequence<Field>::Item;
  constexpr std::uint32_t length = Sequence<Field>::length;
  if constexpr (TextField<Field>) {
    return {std::string(name), Type::string};
  } else if constexpr (std::is_same_v<Item, std::byte> && length == any_length) {
    return {std::string(name), Type::bytes};
  } else if constexpr (std::is_same_v<Item, bool>) {
    return {.name = std::string(name), .type = Type::boolean, .items = length};
  } else if constexpr (std::ranges::range<Item>) {
    static_assert(!std::ranges::range<Item>,
                  "a command's field is a cell, a bool, a std::string or std::string_view, or a "
                  "std::vector, std::span<const T> or std::array of cells or bools");
    return {};
  } else {
    ColumnInfo info = describe_cell<Item>(name);
    info.items = length;
    return info;
  }
}

template <class Record>
RecordInfo describe_command() {
  RecordInfo info{std::string(Record::record[0])};
  Record record{};
  visit_fields(record, [&]<class... Values>(Values&...) {
    (info.fields.push_back(describe_field<Values>(Record::record[info.fields.size() + 1])), ...);
  });
  return info;
}

template <class Field>
void pack_field(const Field& value, Command& command, std::size_t field) {
  using Item = typename Sequence<Field>::Item;
  if constexpr (TextField<Field>) {
    set_field_contents(command, field, value);
  } else if constexpr (Sequence<Field>::length != 0) {
    std::byte* const contents = add_field_contents(command, field, std::size(value) * sizeof(Item));
    std::size_t index = 0;
    for (const Item item : value) store_item(contents, sizeof item, index++, to_raw(item));
  } else if (field < max_fields) {
    command.fields[field] = to_raw(value);
  } else {
    set_field(command, field, to_raw(value));
  }
}

/// Copies the fields of `record` into `command`, which must have none yet.
template <class Record>
void pack_command(const Record& record, Command& command) {
  visit_fields(record, [&](const auto&... values) {
    std::size_t field = 0;
    (pack_field(values, command, field++), ...);
  });
}

/// Reads the next field of `reader` into `value`. A span's items are copied to `span_buffer`,
/// because command data is unaligned and little-endian.
template <class Field>
void unpack_field(Field& value, FieldReader& reader,
                  [[maybe_unused]] std::vector<std::byte>& span_buffer) {
  using Item = typename Sequence<Field>::Item;
  if constexpr (TextField<Field>) {
    value = reader.read_contents();
  } else if constexpr (Sequence<Field>::length == 0) {
    value = from_raw<Field>(reader.read_value());
  } else if constexpr (!std::ranges::range<Item>) {
    const std::string_view contents = reader.read_contents();
    const std::size_t size = contents.size() / sizeof(Item);
    const auto fill_items = [&](auto&& items) {
      for (std::size_t index = 0; index < size; ++index) {
        items[index] = from_raw<Item>(load_item(contents, sizeof(Item), index));
      }
    };
    if constexpr (std::is_same_v<Field, std::span<const Item>>) {
      span_buffer.resize(contents.size());
      fill_items(reinterpret_cast<Item*>(span_buffer.data()));
      value = {reinterpret_cast<const Item*>(span_buffer.data()), size};
    } else {
      if constexpr (Sequence<Field>::length == any_length) value.resize(size);
      fill_items(value);
    }
  }
}

/// The storage that a command is unpacked into. Each world reuses one for each handler.
template <class Record>
struct UnpackedCommand {
  Record record{};
  std::array<std::vector<std::byte>, field_count<Record>> span_buffers = {};
};

template <class Record>
std::shared_ptr<void> make_unpacked_command() {
  return std::make_shared<UnpackedCommand<Record>>();
}

/// Unpacks a validated `command` into `storage`, which `make_unpacked_command` created.
template <class Record>
const Record& unpack_command(const Command& command, void* storage) {
  auto& unpacked = *static_cast<UnpackedCommand<Record>*>(storage);
  FieldReader reader(command);
  visit_fields(unpacked.record, [&](auto&... values) {
    std::size_t field = 0;
    (unpack_field(values, reader, unpacked.span_buffers[field++]), ...);
  });
  return unpacked.record;
}

std::uint32_t get_command_kind(const Rules& rules, std::string_view name);

}  // namespace detail

/// Converts `record` to a `Command` for `World::step`, copying its text and lists. Throws
/// `ErrorKind::usage` if `rules` has no such command, or it exceeds `max_command_bytes`.
template <class Record>
Command make_command(const Rules& rules, const Record& record, std::uint32_t player = 0,
                     std::uint32_t sequence = 0) {
  Command command{player, sequence, detail::get_command_kind(rules, Record::record[0])};
  detail::pack_command(record, command);
  if (!command.data.empty()) require_well_formed(rules.schema.commands, command);
  return command;
}

}  // namespace mka
