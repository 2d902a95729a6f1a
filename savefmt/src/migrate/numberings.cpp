#include "migrate/numberings.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/member_paths.hpp>

#include "migrate/list_rows.hpp"

namespace mka::migrate {
namespace {

/// Returns `path` with nothing between its brackets.
std::string strip_subscripts(std::string_view path) {
  std::string pattern;
  bool is_in_subscript = false;
  for (const char character : path) {
    if (character == ']') is_in_subscript = false;
    if (!is_in_subscript) pattern += character;
    if (character == '[') is_in_subscript = true;
  }
  return pattern;
}

/// Returns `path` without its subscripts, and as that would be if the arrays that are tables in
/// `schema` had subscripts instead: "stock@value" is also "stock[]" and "stock[].value".
std::vector<std::string> list_path_patterns(const Schema& schema, std::string_view path) {
  const std::string pattern = strip_subscripts(path);
  std::vector<std::string> patterns{pattern};
  for (std::size_t separator = pattern.size(); separator-- > 0;) {
    if (pattern[separator] != '@') continue;
    std::string element = pattern.substr(0, separator);
    const auto table = std::ranges::find_if(schema.tables, [&](const TableInfo& each) {
      return is_array_table(each) && strip_subscripts(each.name) == element;
    });
    if (table == schema.tables.end()) continue;
    for (std::size_t rank = 0; rank < table->dimensions.size(); ++rank) element += "[]";
    for (std::size_t index = patterns.size(); index-- > 0;) {
      const std::string member = patterns[index].substr(separator + 1);
      patterns.push_back(std::format("{}.{}", element, member));
      for (const std::string_view self : {"value", "items"}) {
        if (is_within_member(member, self))
          patterns.push_back(element + member.substr(self.size()));
      }
    }
  }
  return patterns;
}

/// Returns whether the game drops the index `name` of the array at `path`.
bool is_dropped_index(const Definition& rules, std::string_view path, std::string_view name) {
  const std::vector<std::string> patterns = list_path_patterns(rules.schema, path);
  const auto drops_column = [&](const Rename& rename) {
    const std::string dropped = get_member_path(rename.table, rename.column);
    const auto is_dropped = [&](std::string_view array) {
      return dropped == std::format("{}[{}]", array, name);
    };
    return rename.new_name.empty() &&
           (is_dropped(path) || std::ranges::any_of(patterns, is_dropped));
  };
  // A row's name may be an index of any dimension of its table.
  const auto drops_row = [&](const RowSuccessor& row) {
    const std::string table = strip_subscripts(row.table);
    const auto is_dimension = [&](std::string_view array) {
      return array.starts_with(table) && array.find_first_not_of("[]", table.size()) == array.npos;
    };
    return row.new_name.empty() && row.old_name == name &&
           std::ranges::any_of(patterns, is_dimension);
  };
  return std::ranges::any_of(rules.renames, drops_column) ||
         std::ranges::any_of(rules.row_replacements, drops_row);
}

}  // namespace

std::string get_member_path(std::string_view table, std::string_view column) {
  if (column.empty()) return std::string(table);
  return table == "world" ? std::string(column) : std::format("{}@{}", table, column);
}

std::string get_member_path(const TableInfo& table, const ColumnInfo& column) {
  return get_member_path(table.kind == TableKind::archive ? table.owner : table.name, column.name);
}

const FormerNumbering* find_former_numbering(const Definition& rules, std::string_view path) {
  if (rules.former_numberings.empty()) return nullptr;
  const std::vector<std::string> patterns = list_path_patterns(rules.schema, path);
  const FormerNumbering* found = nullptr;
  for (const FormerNumbering& declared : rules.former_numberings) {
    const std::string pattern = strip_subscripts(get_member_path(declared.table, declared.column));
    if (!std::ranges::contains(patterns, pattern)) continue;
    if (found == nullptr || found->names.empty()) found = &declared;
  }
  return found;
}

bool is_declared_appended(const Definition& rules, std::string_view path) {
  const FormerNumbering* declared = find_former_numbering(rules, path);
  return declared != nullptr && declared->names.empty();
}

std::string format_member_declaration(const Definition& rules, ApiCall call,
                                      std::string_view path) {
  const std::string pattern = strip_subscripts(path);
  const std::size_t separator = pattern.rfind('@');
  if (separator == std::string::npos) return format_api_call(rules, call, "world", pattern);
  return format_api_call(rules, call, pattern.substr(0, separator), pattern.substr(separator + 1));
}

bool is_within_dropped_element(const Definition& rules, std::string_view path) {
  for (std::size_t open = path.find('['); open != path.npos; open = path.find('[', open + 1)) {
    const std::string_view name = path.substr(open + 1, path.find(']', open) - open - 1);
    if (!name.empty() && is_dropped_index(rules, path.substr(0, open), name)) return true;
  }
  return false;
}

bool check_unnamed_length(const Definition& rules, const std::string& path,
                          std::size_t stored_length, std::size_t length, bool has_names,
                          Problems& problems) {
  if (stored_length == length) return true;
  if (stored_length < length && is_declared_appended(rules, path)) return true;
  std::string suggestion =
      "call " + format_member_declaration(rules, ApiCall::declare_former_names, path);
  if (!has_names) {
    suggestion = std::format("name its indices with {} and {}",
                             format_api_call(rules, ApiCall::name_indices), suggestion);
  }
  if (stored_length < length) {
    suggestion =
        std::format("call {} if it only grew at its end, or else {}",
                    format_member_declaration(rules, ApiCall::declare_appended, path), suggestion);
  }
  problems.add(std::format("the array {} had {} elements and has {}, and the save has no names to "
                           "match them by",
                           path, stored_length, length),
               suggestion);
  return false;
}

}  // namespace mka::migrate
