#include "step/command_validator.hpp"

#include <boost/nowide/utf/utf.hpp>

namespace mka::core {
namespace {

bool is_valid_text(std::string_view text) {
  namespace utf = boost::nowide::utf;
  for (auto position = text.begin(); position != text.end();) {
    const utf::code_point point = utf::utf_traits<char>::decode(position, text.end());
    if (point == 0 || point == utf::illegal || point == utf::incomplete) return false;
  }
  return true;
}

bool are_items_below(std::string_view contents, std::size_t width, std::uint64_t limit) {
  for (std::size_t item = 0; item < contents.size() / width; ++item) {
    if (load_item(contents, width, item) >= limit) return false;
  }
  return true;
}

}  // namespace

CommandValidator::CommandValidator(const Rules& rules) : kinds_(rules.schema.commands) {
  for (const RecordInfo& kind : kinds_) {
    auto& limits = limits_.emplace_back();
    for (const ColumnInfo& field : kind.fields) {
      limits.push_back(field.type == Type::ref
                           ? rules.table_options[rules.schema.table_named(field.target)].rows
                           : 2);
    }
  }
}

bool CommandValidator::is_valid(const Command& command) const {
  const auto& fields = kinds_[command.kind].fields;
  FieldReader reader(command);
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const ColumnInfo& field = fields[index];
    const std::uint64_t limit = limits_[command.kind][index];
    if (field.type == Type::string) {
      if (!is_valid_text(reader.read_contents())) return false;
    } else if (field.type != Type::ref && field.type != Type::boolean) {
      reader.skip(field);
    } else if (field.items == 0) {
      if (normalize_field_value(field.type, reader.read_value()) >= limit) return false;
    } else if (!are_items_below(reader.read_contents(), get_cell_width(field.type), limit)) {
      return false;
    }
  }
  return passes_enum_check(kinds_[command.kind], command);
}

}  // namespace mka::core
