// Declarations that name the values and indices of what is described already.

#include "names.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <format>
#include <mka/detail/attach/numbering.hpp>
#include <mka/detail/state/bit_names.hpp>
#include <optional>
#include <sstream>
#include <utility>

#include "boundary.hpp"
#include "item.hpp"

using namespace mka;
using namespace mka::capi;

namespace {

EnumNames to_enum_names(const char* member, const mka_names* names) {
  const std::vector<std::string> texts = split_names(require_non_null(names, "the names")->names);
  if (texts.size() != names->count) {
    layout::throw_usage_error(
        std::format("'{}' was given {} names for {} values", member, texts.size(), names->count),
        "List each enumerator in MKA_NAMES itself, and not through another macro");
  }
  if (texts.empty()) layout::throw_usage_error(std::format("'{}' was given no names", member));
  EnumNames values;
  for (const std::string& text : texts) {
    if (!is_valid_name(text)) {
      layout::throw_usage_error(
          std::format("'{}' is not a valid name for a value of '{}'", text, member),
          "Use ASCII letters, digits and '_', and start with no digit");
    }
    values.push_back({require_non_null(names->values, "the values")[values.size()], text});
  }
  return normalize_names(std::move(values), Type::i64);
}

void declare_value_names(mka_item* item, const std::string& path, const EnumNames& values) {
  std::optional<layout::Table>& table = require_non_null(item, "an item")->table;
  if (table && table->key && table->key->name == path) {
    layout::Item key_item{{*table->key}};
    layout::name_values(key_item, path, values);
    table->key = key_item.columns.front();
    return;
  }
  item->entries.emplace_back(
      [path, values](layout::Item& described) { layout::name_values(described, path, values); });
}

}  // namespace

std::vector<std::string> capi::split_names(const char* text) {
  std::vector<std::string> names;
  std::istringstream stream(require_non_null(text, "the names"));
  for (std::string name; std::getline(stream, name, ',');)
    names.push_back(boost::algorithm::trim_copy(name));
  return names;
}

void mka_name_values(mka_item* item, const char* member, const mka_names* names) {
  run_unless_failed([&] {
    const std::string path = require_non_null(member, "a member's name");
    declare_value_names(item, path, to_enum_names(member, names));
  });
}

void mka_name_bits(mka_item* item, const char* member, const mka_names* names) {
  run_unless_failed([&] {
    const std::string path = require_non_null(member, "a member's name");
    declare_value_names(item, path, to_bit_names(to_enum_names(member, names)));
  });
}

void mka_name_indices(mka_item* item, const char* member, size_t dimension,
                      const mka_names* names) {
  run_unless_failed([&] {
    const std::string path = require_non_null(member, "a member's name");
    require_non_null(item, "an item")
        ->entries.emplace_back(
            [path, dimension, indices = to_enum_names(member, names)](layout::Item& described) {
              layout::name_indices(described, path, dimension, indices);
            });
  });
}
