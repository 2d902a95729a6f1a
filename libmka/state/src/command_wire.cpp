#include <array>
#include <format>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/command_codec.hpp>
#include <mka/state/command_wire.hpp>

namespace mka {
namespace {

constexpr std::uint8_t wire_version = 1;

/// Hashes every declaration that affects the meaning of an encoded command.
std::uint32_t hash_command_kinds(const Schema& schema) {
  std::string text;
  for (const RecordInfo& kind : schema.commands) {
    text += kind.name + "\n";
    for (const ColumnInfo& field : kind.fields) {
      text += std::format(" {} {} {}", field.name, format_field_type(field), field.target);
      for (const EnumValue& value : field.names) {
        text += std::format(" {}={}", value.name, value.number);
      }
      for (const std::string& row : get_target_row_names(schema, field)) text += " " + row;
      text += '\n';
    }
  }
  return static_cast<std::uint32_t>(hash_bytes(std::as_bytes(std::span(text))));
}

[[noreturn]] void throw_command_message_error(const std::string& cause) {
  throw Error(ErrorKind::damaged, cause, "Ignore the message, or drop its sender");
}

}  // namespace

void detail::encode_command(std::vector<std::byte>& out, std::span<const RecordInfo> kinds,
                            const Command& command) {
  append_varint(out, command.player);
  append_varint(out, command.sequence);
  append_varint(out, command.kind);
  const auto& fields = kinds[command.kind].fields;
  FieldReader value_reader(command);
  for (const ColumnInfo& field : fields) {
    append_varint(out, has_contents(field)
                           ? value_reader.read_contents().size()
                           : normalize_field_value(field.type, value_reader.read_value()));
  }
  if (command.data.empty()) return;
  FieldReader reader(command);
  for (const ColumnInfo& field : fields) {
    if (has_contents(field)) {
      const auto bytes = std::as_bytes(std::span<const char>(reader.read_contents()));
      out.insert(out.end(), bytes.begin(), bytes.end());
    } else {
      reader.read_value();
    }
  }
}

Command detail::decode_command(ByteCursor& in, std::span<const RecordInfo> kinds) {
  Command command;
  command.player = static_cast<std::uint32_t>(in.read_varint(get_cell_mask(Type::u32)));
  command.sequence = static_cast<std::uint32_t>(in.read_varint(get_cell_mask(Type::u32)));
  command.kind = static_cast<std::uint32_t>(in.read_index(kinds.size()));
  const auto& fields = kinds[command.kind].fields;
  in.require(fields.size() <= max_command_fields);
  std::array<std::uint64_t, max_command_fields> inline_values;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const ColumnInfo& field = fields[index];
    inline_values[index] =
        in.read_varint(has_contents(field) ? max_command_bytes : get_cell_mask(field.type));
  }
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (has_contents(fields[index])) {
      const auto bytes = in.read_bytes(static_cast<std::size_t>(inline_values[index]));
      std::ranges::copy(bytes, add_field_contents(command, index, bytes.size()));
    } else {
      set_field(command, index, inline_values[index]);
    }
  }
  in.require(!find_validation_error(kinds, command));
  return command;
}

CommandWire::CommandWire(const Schema& schema)
    : kinds_(schema.commands), kinds_hash_(hash_command_kinds(schema)) {}

std::vector<std::byte> CommandWire::encode(std::span<const Command> commands) const {
  if (commands.size() > max_message_commands) {
    throw Error(ErrorKind::usage,
                std::format("the limit is {} commands per message, and {} were passed",
                            max_message_commands, commands.size()),
                "Send them as several messages");
  }
  std::vector<std::byte> message;
  append_little_endian(message, 1, wire_version);
  append_little_endian(message, 4, kinds_hash_);
  append_varint(message, commands.size());
  for (const Command& command : commands) {
    require_well_formed(kinds_, command);
    detail::encode_command(message, kinds_, command);
  }
  return message;
}

std::vector<Command> CommandWire::decode(std::span<const std::byte> message) const {
  ByteCursor in(message);
  if (in.get_remaining_size() < 6)
    throw_command_message_error(
        std::format("the command message is too short: {} bytes", message.size()));
  if (const std::uint64_t version = in.read_number(1); version != wire_version) {
    throw Error(ErrorKind::incompatible,
                std::format("the command message has version {}, and version {} is expected",
                            version, wire_version),
                "Check that it holds commands, and that both ends run the same release");
  }
  if (in.read_number(4) != kinds_hash_) {
    throw Error(ErrorKind::incompatible,
                "the message doesn't match the commands that this game declares",
                "Check that both ends run the same release, with the same mods");
  }
  std::vector<Command> commands;
  std::optional<std::uint64_t> count;
  try {
    count = in.read_varint(max_message_commands);
    while (commands.size() < *count) commands.push_back(detail::decode_command(in, kinds_));
  } catch (const Error&) {
    throw_command_message_error(
        count ? std::format("command {} of the message's {} is malformed or cut short",
                            commands.size() + 1, *count)
              : std::format("the message's command count is malformed or exceeds {}",
                            max_message_commands));
  }
  if (in.get_remaining_size() != 0)
    throw_command_message_error(std::format(
        "the message has {} trailing bytes after its last command", in.get_remaining_size()));
  return commands;
}

std::vector<Command> CommandWire::decode_from(std::uint32_t player,
                                              std::span<const std::byte> message) const {
  std::vector<Command> commands = decode(message);
  for (const Command& command : commands) {
    if (command.player == player) continue;
    throw_command_message_error(
        std::format("the message is from player {}, and has a {} for player {}", player,
                    kinds_[command.kind].name, command.player));
  }
  return commands;
}

}  // namespace mka
