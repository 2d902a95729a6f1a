
#include <algorithm>
#include <cstring>
#include <format>
#include <mka/detail/attach/numbering.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/numbers.hpp>
#include <ranges>
#include <unordered_set>

namespace mka::layout {
namespace {

/// A name, split as `path`, then `subscripts`, then `rest`.
struct PathMatch {
  std::vector<std::int64_t> subscripts;
  std::string_view rest;
};

/// Returns nothing unless `name` is `path`, or lies within that member.
std::optional<PathMatch> match_path(std::string_view name, std::string_view path) {
  if (!name.starts_with(path)) return std::nullopt;
  PathMatch match{{}, name.substr(path.size())};
  while (match.rest.starts_with('[')) {
    const std::size_t close = match.rest.find(']');
    const auto index = parse_decimal<std::int64_t>(match.rest.substr(1, close - 1));
    if (close == std::string_view::npos || !index) return std::nullopt;
    match.subscripts.push_back(*index);
    match.rest.remove_prefix(close + 1);
  }
  if (!match.rest.empty() && !match.rest.starts_with('.')) return std::nullopt;
  return match;
}

bool has_distinct_names(const EnumNames& names) {
  std::unordered_set<std::string_view> seen(names.size());
  return std::ranges::all_of(
      names, [&](const EnumValue& value) { return seen.insert(value.name).second; });
}

void require_usable_names(std::string_view path, const EnumNames& names) {
  if (names.empty()) {
    throw_usage_error(std::format("no names were found for the numbers of '{}'", path),
                      "Give at least one. For an enum that starts at an unusual number, define "
                      "list_enum_ranges");
  }
  if (!has_distinct_names(names))
    throw_usage_error(std::format("two numbers of '{}' have the same name", path),
                      "Give each number a unique name");
}

bool set_value_names(Column& column, std::string_view path, const EnumNames& names) {
  const auto match = match_path(column.name, path);
  const bool is_constant = column.type == Type::link && column.target.empty();
  if (!match || !match->rest.empty() || !(is_constant || is_integer(column.type))) return false;
  if (is_constant && names.size() != column.signatures.size()) {
    throw_usage_error(std::format("'{}' has {} constants and {} names", path,
                                  column.signatures.size(), names.size()),
                      "Give one name for each, in their order");
  }
  column.names = names;
  return true;
}

bool set_value_names(Item& item, std::string_view path, const EnumNames& names) {
  bool is_found = false;
  for (Column& column : item.columns) is_found |= set_value_names(column, path, names);
  for (Table& table : item.tables) {
    if (const auto match = match_path(table.name, path); match && match->rest.empty()) {
      // A set has its values in its key.
      is_found |= set_value_names(table.item, "", names) ||
                  (table.key && table.item.columns.empty() &&
                   set_value_names(*table.key, table.key->name, names));
    } else if (path.starts_with(table.name + ".")) {
      const std::string_view member = path.substr(table.name.size() + 1);
      is_found |= set_value_names(table.item, member, names) ||
                  (table.key && set_value_names(*table.key, member, names));
    }
    for (Table& repeats : table.repeats) repeats.key->names = table.key->names;
  }
  return is_found;
}

/// `entry` is a column or a table. Returns whether `dimension` is one of its name's subscripts.
template <class Entry>
bool set_subscript_name(Entry& entry, std::string_view path, const PathMatch& match,
                        std::size_t dimension, const EnumNames& names) {
  if (dimension >= match.subscripts.size()) return false;
  const std::size_t position = static_cast<std::size_t>(std::ranges::count(path, '[')) + dimension;
  entry.subscript_names.resize(std::max(entry.subscript_names.size(), position + 1));
  entry.subscript_names[position] = find_enum_name(names, match.subscripts[dimension]).value_or("");
  return true;
}

bool set_index_names(Item& item, std::string_view path, std::size_t dimension,
                     const EnumNames& names) {
  bool is_found = false;
  for (Column& column : item.columns) {
    if (const auto match = match_path(column.name, path))
      is_found |= set_subscript_name(column, path, *match, dimension, names);
  }
  for (Table& table : item.tables) {
    const auto match = match_path(table.name, path);
    if (match && set_subscript_name(table, path, *match, dimension, names)) {
      is_found = true;
    } else if (match && match->rest.empty() && !table.key) {
      if (table.dimensions.empty()) table.dimensions.emplace_back();
      const std::size_t inner = dimension - match->subscripts.size();
      if (inner < table.dimensions.size()) table.dimensions[inner].names = names;
      is_found |= inner < table.dimensions.size() ||
                  set_index_names(table.item, "", inner - table.dimensions.size(), names);
    }
  }
  return is_found;
}

/// Returns `spelling` as a name, with or without what precedes each `::`.
std::string simplify_spelling(std::string_view spelling, bool with_namespaces) {
  std::string text(spelling);
  for (const std::string_view ignored_text :
       {"{anonymous}::", "(anonymous namespace)::", "`anonymous namespace'::", "struct ", "class ",
        "enum ", " "}) {
    for (std::size_t index = 0; (index = text.find(ignored_text, index)) != std::string::npos;)
      text.erase(index, ignored_text.size());
  }
  // `name_starts` has the offset of the current name in each open bracket level.
  std::string name;
  std::vector<std::size_t> name_starts{0};
  for (const char character : text) {
    const bool is_opening = character == '<' || character == '(';
    const bool is_closing = (character == '>' || character == ')') && name_starts.size() > 1;
    if (character == ':' && !with_namespaces) {
      name.resize(name_starts.back());
    } else if (is_closing) {
      name_starts.pop_back();
    } else {
      name += character;
      if (is_opening) name_starts.emplace_back();
      if (is_opening || character == ',') name_starts.back() = name.size();
    }
  }
  return to_value_name(name).substr(0, max_name_bytes - 8);
}

}  // namespace

void name_values(Item& item, std::string_view path, const EnumNames& names) {
  require_usable_names(path, names);
  if (set_value_names(item, path, names)) return;
  throw_usage_error(std::format("'{}' is not a described integer or constant", path),
                    "Describe the member before naming its values");
}

void name_indices(Item& item, std::string_view path, std::size_t dimension,
                  const EnumNames& names) {
  require_usable_names(path, names);
  if (set_index_names(item, path, dimension, names)) return;
  throw_usage_error(
      std::format("'{}' is not a described array or sequence with {} dimensions and no key", path,
                  dimension + 1),
      "Describe the member before naming its indices. If an enum indexes it, give it no key");
}

void set_constant_signatures(Column& column, std::span<const void* const> entries,
                             std::size_t entry_size) {
  column.unnamed = UnnamedKind::constants;
  std::vector<std::uint64_t> words;
  for (const void* entry : entries) {
    words.assign(entry_size / 8 + 1, 0);
    if (entry != nullptr) std::memcpy(words.data(), entry, entry_size);
    // An address differs in each process, so a word in the range of 64-bit addresses is zeroed.
    std::ranges::replace_if(
        words, [](std::uint64_t word) { return word >> 40 != 0 && word >> 47 == 0; }, 0);
    column.signatures.push_back(
        static_cast<std::uint32_t>(hash_bytes(std::as_bytes(std::span(words)))));
  }
}

void set_address_signatures(Column& column, std::span<const std::uintptr_t> addresses) {
  column.unnamed = UnnamedKind::addresses;
  std::vector<std::uintptr_t> sorted(addresses.begin(), addresses.end());
  std::ranges::sort(sorted);
  for (const std::uintptr_t address : addresses) {
    column.signatures.push_back(
        static_cast<std::uint32_t>(std::ranges::lower_bound(sorted, address) - sorted.begin()));
  }
}

EnumNames number_distinct_names(std::span<const std::string> texts) {
  EnumNames names = make_enum_names(texts);
  const bool is_usable = names.size() <= max_enum_values && has_distinct_names(names) &&
                         std::ranges::all_of(names, is_valid_name, &EnumValue::name);
  if (!is_usable) names.clear();
  return names;
}

std::string get_type_label(const SpelledType& type) {
  return type.portable_name.empty() ? simplify_spelling(type.spelling, false) : type.portable_name;
}

EnumNames name_alternatives(std::span<const SpelledType> alternatives) {
  auto labels =
      alternatives | std::views::transform(get_type_label) | std::ranges::to<std::vector>();
  std::vector<std::string> names;
  for (const SpelledType& type : alternatives) {
    std::string label = labels[names.size()];
    if (type.portable_name.empty() && std::ranges::count(labels, label) > 1)
      label = simplify_spelling(type.spelling, true);
    std::string name = label;
    for (int number = 2; std::ranges::contains(names, name); ++number)
      name = std::format("{}_{}", label, number);
    names.push_back(std::move(name));
  }
  return make_enum_names(names);
}

}  // namespace mka::layout
