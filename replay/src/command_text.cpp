#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <format>
#include <functional>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/struct_binding.hpp>
#include <mka/internal/cell_json.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/text.hpp>
#include <mka/replay/recording.hpp>
#include <mka/state/cell_texts.hpp>
#include <ranges>

#include "json_line.hpp"

namespace mka {
namespace {

constexpr std::size_t max_exact_digits = 15;  // Digits that a double represents exactly.
constexpr std::array<std::string_view, 6> line_keys{"step",    "player", "sequence",
                                                    "command", "fields", "outcome"};

/// Returns `raw` as JSON that parses to the same bits, even after a tool that reads numbers as
/// doubles has rewritten it.
std::string format_value_json(Type type, std::uint64_t raw) {
  if (parse_cell(type, format_cell(type, raw)) != raw) return std::format("\"0x{:x}\"", raw);
  std::string json;
  append_value_json(type, raw, json);
  const bool is_exact_as_double = is_float(type) ? json != "-0" : json.size() <= max_exact_digits;
  return is_exact_as_double || json.starts_with('"') ? json : '"' + json + '"';
}

/// Marks a hex-encoded string. JSON cannot represent text that is not UTF-8.
constexpr std::string_view hex_prefix = "hex:";

std::string format_contents_json(Type type, std::string_view contents) {
  if (type == Type::bytes) return '"' + format_hex(contents) + '"';
  const auto text = contents.starts_with(hex_prefix) ? std::nullopt : to_json_string(contents);
  return text ? *text : std::format("\"{}{}\"", hex_prefix, format_hex(contents));
}

/// Returns the enum or row name of `raw` if it has one and `uses_names` is set, or else its value.
std::string format_named_value_json(const Schema& schema, const ColumnInfo& field,
                                    std::uint64_t raw, bool uses_names) {
  const auto name = field.target.empty() ? find_enum_name(field.names, field.to_number(raw))
                                         : find_target_row_name(schema, field, raw);
  const auto quoted = name && uses_names ? to_json_string(*name) : std::nullopt;
  return quoted ? *quoted : format_value_json(field.type, raw);
}

std::string format_next_field_json(const Schema& schema, const ColumnInfo& field,
                                   FieldReader& reader, bool uses_names) {
  if (is_pooled(field.type)) return format_contents_json(field.type, reader.read_contents());
  if (field.items == 0)
    return format_named_value_json(
        schema, field, normalize_field_value(field.type, reader.read_value()), uses_names);
  const std::string_view contents = reader.read_contents();
  const std::size_t width = get_cell_width(field.type);
  std::string json = "[";
  for (std::size_t item = 0; item < contents.size() / width; ++item) {
    if (item > 0) json += ',';
    json += format_named_value_json(schema, field, load_item(contents, width, item), uses_names);
  }
  return json + ']';
}

std::string format_fields_json(const Schema& schema, const RecordInfo& kind, const Command& command,
                               bool uses_names) {
  std::string json;
  FieldReader reader(command);
  for (const ColumnInfo& field : kind.fields) {
    json += std::format(R"({}"{}":{})", json.empty() ? "" : ",", field.name,
                        format_next_field_json(schema, field, reader, uses_names));
  }
  return json;
}

std::string_view trim_blanks(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return boost::iequals(a, b, std::locale::classic());
}

/// Returns the index of the item named `text`. An exact match takes precedence over a unique
/// case-insensitive one, since two names may differ only in case. Throws if neither exists.
template <class Items, class Name>
std::size_t get_index_by_name(std::string_view noun, std::string_view text, const Items& items,
                              const Name& get_name) {
  std::vector<std::string_view> names;
  for (const auto& item : items) names.emplace_back(std::invoke(get_name, item));
  const std::string_view requested = trim_blanks(text);
  const auto matches_ignoring_case = [&](std::string_view name) {
    return equals_ignoring_case(name, requested);
  };
  auto found = std::ranges::find(names, requested);
  if (found == names.end() && std::ranges::count_if(names, matches_ignoring_case) == 1) {
    found = std::ranges::find_if(names, matches_ignoring_case);
  }
  if (found != names.end()) return found - names.begin();
  throw Error(
      ErrorKind::usage, std::format("there is no {} '{}'", noun, text),
      names.empty() ? "There are none" : std::format("Use one of: {}", join_strings(names, ", ")));
}

std::optional<std::uint64_t> parse_value(Type type, std::string_view text) {
  if (is_float(type) && text.starts_with("0x")) {
    std::uint64_t bits = 0;
    const char* const digits = text.data() + 2;
    const auto [end, error] = std::from_chars(digits, digits + text.size() - 2, bits, 16);
    const bool is_complete = error == std::errc{} && end == digits + text.size() - 2;
    return is_complete && bits <= get_cell_mask(type) ? std::optional(bits) : std::nullopt;
  }
  // Some tools write every number with a point.
  const auto point = text.find('.');
  if (point != std::string_view::npos &&
      text.find_first_not_of('0', point + 1) == std::string_view::npos) {
    text = text.substr(0, point);
  }
  return parse_cell(type, text);
}

std::string_view format_expected_value(Type type) {
  if (type == Type::id) return "an id such as \"12v1\", or null";
  if (type == Type::date) return "a date such as \"1444-11-11\"";
  if (type == Type::ref) return "a row number";
  if (type == Type::boolean) return "true or false";
  if (type == Type::fixed || is_float(type)) return "a number such as 1.5, within the type's range";
  return "an integer within the type's range";
}

std::string format_expected_value(const ColumnInfo& field) {
  constexpr std::size_t max_listed_names = 12;
  if (field.names.empty()) return std::string(format_expected_value(field.type));
  const auto names =
      field.names | std::views::take(max_listed_names) | std::views::transform(&EnumValue::name);
  return std::format("a number, or one of: {}{}", join_strings(names, ", "),
                     field.names.size() > max_listed_names ? " and so on" : "");
}

/// Returns the row or enum value whose name equals `text` ignoring case, if it is unique.
std::optional<std::uint64_t> find_value_ignoring_case(const Schema& schema, const ColumnInfo& field,
                                                      std::string_view text) {
  std::vector<std::uint64_t> found;
  for (const auto& [number, name] : field.names) {
    if (equals_ignoring_case(name, text))
      found.push_back(static_cast<std::uint64_t>(number) & get_cell_mask(field.type));
  }
  const auto rows = get_target_row_names(schema, field);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (equals_ignoring_case(rows[row], text)) found.push_back(make_row_reference(field.type, row));
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

/// `label` is the field's name, with an item's index after it.
std::uint64_t parse_field_value(const Schema& schema, const ColumnInfo& field,
                                std::string_view label, const std::string& text) {
  const std::string_view trimmed = trim_blanks(text);
  if (const auto number = parse_enum_value(field.names, trimmed)) {
    return static_cast<std::uint64_t>(*number) & get_cell_mask(field.type);
  }
  if (const auto value = parse_value(field.type, trimmed)) return *value;
  if (const auto row = parse_target_name(schema, field, trimmed)) return *row;
  if (const auto value = find_value_ignoring_case(schema, field, trimmed)) return *value;
  if (const auto rows = get_target_row_names(schema, field); !rows.empty()) {
    throw Error(
        ErrorKind::usage,
        std::format("field '{}' is '{}', which is not a row of {}", label, text, field.target),
        "Write a row's name, such as " + rows[0]);
  }
  throw Error(ErrorKind::usage,
              std::format("field '{}' is '{}', which is not a valid {}", label, text,
                          field.names.empty() ? get_type_name(field.type) : "enum value"),
              "Write " + format_expected_value(field));
}

std::string parse_contents(const ColumnInfo& field, const std::string& text) {
  if (field.type == Type::string && !text.starts_with(hex_prefix)) return text;
  const std::string_view digits =
      std::string_view(text).substr(field.type == Type::string ? hex_prefix.size() : 0);
  if (auto bytes = parse_hex(trim_blanks(digits))) return std::move(*bytes);
  throw Error(ErrorKind::usage, std::format("field '{}' is not in hex", field.name),
              "Write two hex digits for each byte");
}

std::string parse_items(const Schema& schema, const ColumnInfo& field,
                        const std::vector<std::string>& items) {
  if (field.items != any_length && items.size() != field.items) {
    throw Error(ErrorKind::usage, std::format("field '{}' takes {} items, and has {}", field.name,
                                              field.items, items.size()));
  }
  std::string contents;
  for (std::size_t item = 0; item < items.size(); ++item) {
    append_item(
        contents, get_cell_width(field.type),
        parse_field_value(schema, field, std::format("{}[{}]", field.name, item), items[item]));
  }
  return contents;
}

const JsonMember& require_member(std::string_view name, const JsonMember* member) {
  if (member == nullptr) throw Error(ErrorKind::usage, std::format("field '{}' is missing", name));
  return *member;
}

void parse_field(const Schema& schema, const ColumnInfo& field, const JsonMember& member,
                 Command& command, std::size_t index) {
  if (member.items && field.items == 0) {
    throw Error(ErrorKind::usage, std::format("field '{}' is not a scalar value", field.name),
                "Write it without brackets");
  }
  if (member.items)
    return set_field_contents(command, index, parse_items(schema, field, *member.items));
  if (field.items != 0) {
    throw Error(ErrorKind::usage, std::format("field '{}' is not a list", field.name),
                "Write it as [ITEM, ...]");
  }
  if (is_pooled(field.type) && member.is_null) {
    throw Error(ErrorKind::usage, std::format("field '{}' is null", field.name),
                "Write \"\" for an empty value");
  }
  if (is_pooled(field.type))
    return set_field_contents(command, index, parse_contents(field, member.text));
  set_field(command, index, parse_field_value(schema, field, field.name, member.text));
}

/// Returns the member for each of `names`, or null if it is absent. Throws on unknown or duplicate
/// keys.
template <class Items, class Name>
std::vector<const JsonMember*> match_members(const std::vector<JsonMember>& members,
                                             const Items& names, const Name& get_name) {
  std::vector<const JsonMember*> matches(names.size());
  for (const JsonMember& member : members) {
    const JsonMember*& matched = matches[get_index_by_name("field", member.key, names, get_name)];
    if (matched != nullptr) {
      throw Error(ErrorKind::usage, std::format("field '{}' is given twice", member.key));
    }
    matched = &member;
  }
  return matches;
}

std::pair<std::uint64_t, Command> parse_line(const Schema& schema, std::string_view text) {
  if (text.size() > max_command_line_bytes) {
    throw Error(ErrorKind::usage, std::format("the line exceeds {} bytes", max_command_line_bytes));
  }
  const JsonLine line = parse_json_line(text);
  if (line.nested_key && !equals_ignoring_case(trim_blanks(*line.nested_key), "fields")) {
    throw Error(ErrorKind::usage, std::format("field '{}' is an object", *line.nested_key),
                "Only 'fields' may be an object");
  }
  const auto members = match_members(line.members, line_keys, std::identity());
  if (members[4] != nullptr) {
    throw Error(ErrorKind::usage, "field 'fields' is not an object",
                R"(Write it as {"NAME": VALUE, ...})");
  }
  const auto parse_u32_member = [&](std::size_t key) {
    const std::string_view name = line_keys[key];
    return static_cast<std::uint32_t>(
        parse_field_value(schema, {"", Type::u32}, name, require_member(name, members[key]).text));
  };
  const std::uint64_t step = parse_u32_member(0);
  if (step == 0) {
    throw Error(ErrorKind::usage, "field 'step' is 0, which is the start", "Count steps from 1");
  }
  Command command{members[1] != nullptr ? parse_u32_member(1) : 0,
                  members[2] != nullptr ? parse_u32_member(2) : 0};
  const std::string& kind = require_member("command", members[3]).text;
  command.kind = static_cast<std::uint32_t>(
      get_index_by_name("command", kind, schema.commands, &RecordInfo::name));
  const auto& fields = schema.commands[command.kind].fields;
  const auto values = match_members(line.nested, fields, &ColumnInfo::name);
  for (std::size_t field = 0; field < fields.size(); ++field) {
    parse_field(schema, fields[field], require_member(fields[field].name, values[field]), command,
                field);
  }
  require_well_formed(schema.commands, command);
  return {step, command};
}

/// Removes and returns the first line of `text`, which may end in LF, CR or CRLF.
std::string_view consume_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  // In concatenated files, any line may start with a byte order mark.
  return trim_blanks(line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line);
}

}  // namespace

std::string format_command_line(const Schema& schema, std::uint64_t step, const Command& command,
                                std::optional<Outcome> outcome) {
  require_well_formed(schema.commands, command);
  const RecordInfo& info = schema.commands[command.kind];
  std::string fields = format_fields_json(schema, info, command, /*uses_names=*/true);
  // A long list of long names could make a line that is too long to read back.
  if (fields.size() > max_command_line_bytes / 2)
    fields = format_fields_json(schema, info, command, false);
  // The names of commands and fields are plain ASCII, so they need no escaping.
  const std::string line =
      std::format(R"({{"step":{},"player":{},"sequence":{},"command":"{}","fields":{{{})", step,
                  command.player, command.sequence, info.name, fields);
  return line +
         (outcome ? std::format(R"(}},"outcome":"{}"}})", get_outcome_name(*outcome)) : "}}");
}

CommandScript::CommandScript(const Schema& schema, std::string_view text)
    : CommandScript(schema, nullptr, text) {}

CommandScript::CommandScript(const Definition& game, std::string_view text)
    : CommandScript(game.schema, find_struct_binding(game), text) {}

CommandScript::CommandScript(const Schema& schema, const StructBinding* binding,
                             std::string_view text) {
  if (text.substr(0, 4).contains('\0')) {
    throw Error(ErrorKind::usage, "line 1 has zero bytes, as UTF-16 does",
                "Save the file as UTF-8");
  }
  using ParsedLine = std::pair<std::uint64_t, Command>;
  std::vector<ParsedLine> lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = consume_line(text);
    if (line.empty() || line.starts_with('#') || line.starts_with("//")) continue;
    try {
      lines.push_back(parse_line(schema, line));
      if (binding != nullptr) binding->require_storable(lines.back().second);
    } catch (const Error& error) {
      throw Error(error.kind(), std::format("line {}: {}", number, error.cause()), error.next());
    }
  }
  std::ranges::stable_sort(lines, {}, &ParsedLine::first);
  steps_.reserve(lines.size());
  commands_.reserve(lines.size());
  for (const auto& [step, command] : lines) {
    steps_.push_back(step);
    commands_.push_back(command);
  }
}

std::span<const Command> CommandScript::get_commands(std::uint64_t step) const {
  const auto found = std::ranges::equal_range(steps_, step);
  return std::span(commands_).subspan(found.begin() - steps_.begin(), found.size());
}

std::size_t CommandScript::count_commands_after(std::uint64_t step) const {
  return steps_.end() - std::ranges::upper_bound(steps_, step);
}

}  // namespace mka
