// Converts between a game's command structs and `Command`. The fields are the struct's columns,
// followed by its containers.

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <limits>
#include <mka/detail/attach/attached_game.hpp>
#include <utility>

#include "attached_definition.hpp"

namespace mka {
namespace {

/// The error for a value that the game's struct cannot hold, as opposed to one that has no name.
struct UnstorableValueError : Error {
  UnstorableValueError(std::string_view field, std::string_view detail)
      : Error(ErrorKind::usage,
              std::format("field '{}' cannot hold {}", field.empty() ? "value" : field, detail),
              "Give a value that fits the member of the game's struct") {}
};

std::string format_field_value(const layout::Column& column, const layout::Datum& value) {
  if (!is_pooled(column.type)) return format_cell(column.type, value.raw);
  constexpr std::size_t max_quoted_bytes = 80;
  if (column.type == Type::string && value.contents.size() <= max_quoted_bytes)
    return std::format("\"{}\"", value.contents);
  return std::format("these {} bytes", value.contents.size());
}

void set_command_value(std::string_view field, const layout::Column& column, void* item,
                       const layout::Datum& value) try {
  column.set(item, value);
} catch (const Error& error) {
  throw UnstorableValueError(
      field, std::format("{}: {}", format_field_value(column, value), error.cause()));
}

/// Returns whether `stored` equals `expected`, exactly or after rounding to `float`.
bool is_same_field_value(Type type, const layout::Datum& expected, const layout::Datum& stored) {
  if (is_pooled(type)) return expected.contents == stored.contents;
  if (expected.raw == (stored.raw & get_cell_mask(type))) return true;
  if (type != Type::f64) return false;
  const auto number = std::bit_cast<double>(expected.raw);
  if (std::isnan(number)) return std::isnan(std::bit_cast<double>(stored.raw));
  return std::abs(number) <= std::numeric_limits<float>::max() &&
         std::bit_cast<std::uint64_t>(double{static_cast<float>(number)}) == stored.raw;
}

/// Throws unless the getter of `column` returns the `value` that its setter was given. A member
/// that doesn't exist, as in an inactive arm of a union, has no value to lose.
void require_value_stored(std::string_view field, const layout::Column& column, void* item,
                          const layout::Datum& value) {
  if (column.write_limit == WriteLimit::none || (column.exists && !column.exists(item))) return;
  std::string scratch;
  const layout::Datum stored = column.get(item, scratch);
  if (is_same_field_value(column.type, value, stored)) return;
  throw UnstorableValueError(
      field, std::format("{}: setting it gives {}", format_field_value(column, value),
                         format_field_value(column, stored)));
}

layout::Datum read_field_value(FieldReader& reader, const layout::Column& column) {
  if (!is_pooled(column.type)) return {reader.read_value() & get_cell_mask(column.type)};
  const std::string_view contents = reader.read_contents();
  return {contents.size(), contents};
}

/// Collects the addresses of the items of the container `table` in `owner`.
struct CommandItemCollector final : layout::ItemSink {
  CommandItemCollector(const layout::Table& table, void* owner) { table.visit(owner, *this); }

  std::vector<void*> addresses;

  void add(void* first, std::size_t count, std::size_t stride) override {
    if (first == nullptr && count > 0)
      layout::throw_usage_error("a list in a command contains a null item");
    for (std::size_t item = 0; item < count; ++item) {
      addresses.push_back(static_cast<std::byte*>(first) + item * stride);
    }
  }
  void add_keyed(const layout::Datum& /*key*/, void* item) override { add(item, 1, 0); }
};

/// The items of a command's list, as rows of one column.
class CommandListRows final : public layout::StoredRows {
 public:
  CommandListRows(const layout::Table& table, std::string_view contents)
      : field_(table.name), column_(table.item.columns[0]), contents_(contents) {}

  std::size_t size() const override { return contents_.size() / get_cell_width(column_.type); }
  layout::Datum get_key(std::size_t row) const override { return {row}; }
  layout::Datum get_cell(std::size_t row, std::string_view /*column*/) const override {
    return {load_item(contents_, get_cell_width(column_.type), row)};
  }
  Type get_column_type(std::string_view /*column*/) const override { return column_.type; }
  void fill(std::size_t row, void* item) const override {
    set_command_value(field_, column_, item, get_cell(row, {}));
  }

 private:
  std::string_view field_;
  const layout::Column& column_;
  std::string_view contents_;
};

/// Throws unless `raw` is valid for the enum of `column`, or `command` skips that check.
void require_valid_enum_value(const Command& command, const layout::Column& column,
                              std::uint64_t raw) {
  if (column.names.empty() || command.uses_format2_rules) return;
  const std::int64_t number = layout::cell_to_integer(column.type, raw);
  // Normalizing allocates, and matters only for a value that changes its sign in the cell.
  if (is_valid_enum_value(column.names, number) ||
      is_valid_enum_value(normalize_names(column.names, column.type), number)) {
    return;
  }
  layout::throw_usage_error(
      std::format("the enum of '{}' has no name for {}", column.name, number));
}

void write_command_list(const Command& command, const layout::Table& table,
                        std::string_view contents, void* owner) {
  const CommandListRows rows(table, contents);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    require_valid_enum_value(command, table.item.columns[0], rows.get_cell(row, {}).raw);
  }
  if (table.rebuild) return table.rebuild(owner, rows);
  const CommandItemCollector items(table, owner);
  if (items.addresses.size() != rows.size()) {
    throw UnstorableValueError(table.name, std::format("{} items, as its array has {}", rows.size(),
                                                       items.addresses.size()));
  }
  for (std::size_t row = 0; row < rows.size(); ++row) rows.fill(row, items.addresses[row]);
}

bool has_write_limits(const layout::Item& item) {
  const auto is_limited = [](const layout::Column& column) {
    return column.write_limit != WriteLimit::none;
  };
  return std::ranges::any_of(item.columns, is_limited) ||
         std::ranges::any_of(item.tables, has_write_limits, &layout::Table::item);
}

/// Reads back what setters wrote to `written`. It runs after all of them, as a getter may depend on
/// several members.
void require_values_stored(const layout::Item& item, const Command& command, void* written) {
  FieldReader reader(command);
  for (const layout::Column& column : item.columns)
    require_value_stored(column.name, column, written, read_field_value(reader, column));
  for (const layout::Table& table : item.tables) {
    const CommandListRows rows(table, reader.read_contents());
    if (!has_write_limits(table.item)) continue;
    const CommandItemCollector items(table, written);
    for (std::size_t row = 0; row < std::min(rows.size(), items.addresses.size()); ++row)
      require_value_stored(table.name, table.item.columns[0], items.addresses[row],
                           rows.get_cell(row, {}));
  }
}

}  // namespace

RecordInfo make_command_record(std::string name, const layout::Item& item) {
  RecordInfo record{std::move(name)};
  const auto add_field = [&](const std::string& field, const layout::Column& column,
                             std::uint32_t items) {
    record.fields.push_back({.name = field.empty() ? "value" : field,
                             .type = column.type,
                             .names = normalize_names(column.names, column.type),
                             .items = items});
    if (column.set && !column.load_restriction && column.type != Type::link) return;
    layout::throw_usage_error(
        std::format("the field '{}' of the command '{}' is a pointer, or cannot be set", field,
                    record.name),
        "Send ids and values");
  };
  for (const layout::Column& column : item.columns) add_field(column.name, column, 0);
  for (const layout::Table& table : item.tables) {
    const auto& columns = table.item.columns;
    if (table.key || table.is_unordered || !table.item.tables.empty() || columns.size() != 1 ||
        is_pooled(columns[0].type) || table.shared_type != nullptr || table.is_read_only) {
      layout::throw_usage_error(
          std::format("the container '{}' of the command '{}' is not a list of numbers", table.name,
                      record.name),
          "Send one list for each member, or describe it as opaque bytes");
    }
    add_field(table.name, columns[0], any_length);
  }
  if (record.fields.size() <= max_command_fields) return record;
  layout::throw_usage_error(
      std::format("the command '{}' has more than {} fields", record.name, max_command_fields),
      "Describe part of it as a list, or as opaque bytes");
}

void read_command(const layout::Item& item, void* from, Command& to) {
  std::string scratch;
  std::size_t field = 0;
  for (const layout::Column& column : item.columns) {
    const layout::Datum value = column.get(from, scratch);
    if (is_pooled(column.type)) {
      set_field_contents(to, field++, value.contents);
    } else {
      set_field(to, field++, value.raw);
    }
  }
  for (const layout::Table& table : item.tables) {
    const layout::Column& column = table.item.columns[0];
    const std::size_t width = get_cell_width(column.type);
    const CommandItemCollector items(table, from);
    std::byte* const contents = add_field_contents(to, field++, items.addresses.size() * width);
    for (std::size_t index = 0; index < items.addresses.size(); ++index) {
      store_item(contents, width, index, column.get(items.addresses[index], scratch).raw);
    }
  }
}

void write_command(const layout::Item& item, const Command& from, void* to) {
  FieldReader reader(from);
  for (const layout::Column& column : item.columns) {
    const layout::Datum value = read_field_value(reader, column);
    require_valid_enum_value(from, column, value.raw);
    set_command_value(column.name, column, to, value);
  }
  for (const layout::Table& table : item.tables)
    write_command_list(from, table, reader.read_contents(), to);
  // The handlers of formats 1 and 2 received whatever a setter made of a value.
  if (!from.uses_format2_rules && has_write_limits(item)) require_values_stored(item, from, to);
}

void AttachedDefinition::require_storable(const Command& command) const try {
  if (command_checks[command.kind]) command_checks[command.kind](command);
} catch (const UnstorableValueError&) {
  throw;
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): a step rejects it for another reason.
}

}  // namespace mka
