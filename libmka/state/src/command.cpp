#include <algorithm>
#include <cassert>
#include <format>
#include <mka/detail/state/command.hpp>
#include <mka/error.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <numeric>
#include <tuple>

namespace mka {
namespace {

constexpr std::size_t inline_value_bytes = 8;

/// Returns whether `bytes` is the size of a number of complete items that `field` allows.
bool is_valid_content_size(const ColumnInfo& field, std::uint64_t bytes) {
  if (field.items == 0) return true;
  const std::uint64_t width = get_cell_width(field.type);
  return field.items == any_length ? bytes % width == 0 : bytes == field.items * width;
}

/// Returns whether `normalize_field_value` preserves the meaning of `raw`.
bool is_in_type_range(Type type, std::uint64_t raw) {
  return raw <= get_cell_mask(type) || type == Type::ref ||
         (is_signed(type) && static_cast<std::uint64_t>(sign_extend(type, raw)) == raw);
}

}  // namespace

std::string format_field_type(const ColumnInfo& field) {
  const std::string_view type = get_type_name(field.type);
  if (field.items == 0) return std::string(type);
  return field.items == any_length ? std::format("{}[]", type)
                                   : std::format("{}[{}]", type, field.items);
}

std::optional<std::string> find_validation_error(std::span<const RecordInfo> kinds,
                                                 const Command& command) {
  if (command.kind >= kinds.size()) {
    return std::format("the game has no command of kind {}", command.kind);
  }
  const RecordInfo& kind = kinds[command.kind];
  if (command.data.size() > max_command_bytes) {
    return std::format("the command {} holds {} bytes, and the limit is {}", kind.name,
                       command.data.size(), max_command_bytes);
  }
  const auto format_size_error = [&] {
    return std::format("the field sizes of the command {} don't match its {} bytes of data",
                       kind.name, command.data.size());
  };
  std::span<const std::byte> rest = command.data;
  for (std::size_t index = 0; index < kind.fields.size(); ++index) {
    std::uint64_t inline_value = 0;
    if (index < max_fields) {
      inline_value = command.fields[index];
    } else {
      if (rest.size() < inline_value_bytes) return format_size_error();
      inline_value = load_number(rest.data(), inline_value_bytes);
      rest = rest.subspan(inline_value_bytes);
    }
    const ColumnInfo& field = kind.fields[index];
    if (!has_contents(field)) {
      if (is_in_type_range(field.type, inline_value)) continue;
      return std::format("{}.{} is {}, which is out of range for {}", kind.name, field.name,
                         static_cast<std::int64_t>(inline_value), get_type_name(field.type));
    }
    if (inline_value > rest.size()) return format_size_error();
    if (!is_valid_content_size(field, inline_value)) {
      return std::format("{}.{} has {} bytes, which is an invalid size for {}", kind.name,
                         field.name, inline_value, format_field_type(field));
    }
    rest = rest.subspan(static_cast<std::size_t>(inline_value));
  }
  if (!rest.empty()) return format_size_error();
  return std::nullopt;
}

void require_well_formed(std::span<const RecordInfo> kinds, const Command& command) {
  if (const auto validation_error = find_validation_error(kinds, command)) {
    throw Error(ErrorKind::usage, *validation_error,
                command.data.size() > max_command_bytes ? "Send it as several commands" : "");
  }
}

bool passes_enum_check(const RecordInfo& kind, const Command& command) {
  if (command.uses_format2_rules) return true;
  FieldReader reader(command);
  for (const ColumnInfo& field : kind.fields) {
    const auto is_valid = [&](std::uint64_t raw) {
      return is_valid_enum_value(field.names, field.to_number(raw));
    };
    if (field.names.empty()) {
      reader.skip(field);
    } else if (field.items == 0) {
      if (!is_valid(reader.read_value())) return false;
    } else {
      const std::string_view contents = reader.read_contents();
      const std::size_t width = get_cell_width(field.type);
      for (std::size_t index = 0; index < contents.size() / width; ++index) {
        if (!is_valid(load_item(contents, width, index))) return false;
      }
    }
  }
  return true;
}

std::uint64_t normalize_field_value(Type type, std::uint64_t raw) {
  return type == Type::ref ? std::min(raw, get_cell_mask(type)) : raw & get_cell_mask(type);
}

std::uint64_t FieldReader::read_extra_inline_value() {
  assert(inline_value_bytes <= command_.data.size() - offset_);
  offset_ += inline_value_bytes;
  return load_number(command_.data.data() + offset_ - inline_value_bytes, inline_value_bytes);
}

std::string_view FieldReader::read_contents() {
  const auto size = static_cast<std::size_t>(read_value());
  assert(size <= command_.data.size() - offset_);
  offset_ += size;
  return {reinterpret_cast<const char*>(command_.data.data()) + (offset_ - size), size};
}

FieldReader make_field_reader(const RecordInfo& kind, const Command& command, std::size_t field) {
  FieldReader reader(command);
  for (const ColumnInfo& earlier : std::span(kind.fields).first(field)) reader.skip(earlier);
  return reader;
}

void set_field(Command& command, std::size_t field, std::uint64_t raw) {
  if (field >= max_fields) return append_little_endian(command.data, inline_value_bytes, raw);
  command.fields[field] = raw;
}

std::byte* add_field_contents(Command& command, std::size_t field, std::size_t bytes) {
  set_field(command, field, bytes);
  return append_zeros(command.data, bytes);
}

void set_field_contents(Command& command, std::size_t field, std::string_view contents) {
  std::ranges::copy(std::as_bytes(std::span(contents)),
                    add_field_contents(command, field, contents.size()));
}

std::uint64_t load_item(std::string_view contents, std::size_t width, std::size_t index) {
  assert((index + 1) * width <= contents.size());
  return load_number(reinterpret_cast<const std::byte*>(contents.data()) + index * width, width);
}

void store_item(std::byte* contents, std::size_t width, std::size_t index, std::uint64_t raw) {
  store_number(contents + index * width, width, raw);
}

void append_item(std::string& contents, std::size_t width, std::uint64_t raw) {
  contents.resize(contents.size() + width);
  store_number(reinterpret_cast<std::byte*>(contents.data()) + contents.size() - width, width, raw);
}

void compute_command_order(std::span<const Command> commands, std::vector<std::size_t>& order) {
  order.resize(commands.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::tuple(commands[index].player, commands[index].sequence, index);
  });
}

}  // namespace mka
